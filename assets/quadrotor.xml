<!-- The airframe. Lengths are in arms here; mjquad/model/scene.py sizes it from a vehicle file,
     and adds an arm, a motor, a disc and a leg for each rotor. -->
<mujoco>
  <extension>
    <plugin plugin="mjquad.aerodynamics"/>
  </extension>

  <asset>
    <material name="metal" rgba="0.7 0.72 0.75 1" specular="0.8"/>
    <material name="blades" rgba="0.1 0.35 0.7 0.45"/>
  </asset>

  <default>
    <default class="arm">
      <geom type="capsule" size="0.035 0.5" material="self"/>
    </default>
    <default class="motor">
      <geom type="cylinder" size="0.065 0.09" material="metal"/>
    </default>
    <default class="disc">
      <geom type="cylinder" size="0.5 0.005" material="blades" contype="1"/>
    </default>
    <default class="leg">
      <geom type="capsule" size="0.025 0.2" material="self" contype="1"/>
    </default>
  </default>

  <worldbody>
    <body name="quadrotor" pos="0 0 1">
      <freejoint name="root"/>
      <inertial pos="0 0 0" mass="1" diaginertia="1 1 1"/>
      <!-- Thrust, reaction torque, rotor gyroscopic torque, drag and disturbances, on the payload too. -->
      <plugin plugin="mjquad.aerodynamics"/>
      <!-- The sun goes along, as shadows are cast only near its axis. -->
      <light name="sun" type="directional" mode="track" pos="-1 -1.5 5" dir="0.2 0.3 -1" diffuse="0.5 0.5 0.5"
             specular="0.1 0.1 0.1"/>
      <camera name="tracking" mode="track" pos="-1.1 -1.5 0.7" xyaxes="1.5 -1.1 0 0.414 0.564 1.86"/>
      <camera name="side" mode="track" pos="0 -2.2 0.25" xyaxes="1 0 0 0 0.25 2.2"/>
      <site name="imu"/>
      <site name="hook"/>
      <geom name="hull" type="ellipsoid" size="0.36 0.24 0.12" material="self"/>
      <geom name="nose" type="ellipsoid" pos="0.24 0 0.02" size="0.15 0.12 0.08" material="effector"/>
    </body>
    <body name="target" mocap="true">
      <geom name="target" type="sphere" size="0.14" material="target"/>
    </body>
  </worldbody>

  <sensor>
    <accelerometer name="accelerometer" site="imu"/>
  </sensor>
</mujoco>

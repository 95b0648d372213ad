<!-- A point mass on a cable. The cable is the upper limit of a tendon's length, so it pulls and never pushes. -->
<mujoco>
  <worldbody>
    <body name="payload">
      <joint name="payload_x" type="slide" axis="1 0 0"/>
      <joint name="payload_y" type="slide" axis="0 1 0"/>
      <joint name="payload_z" type="slide" axis="0 0 1"/>
      <inertial pos="0 0 0" mass="1" diaginertia="1 1 1"/>
      <geom name="load" class="solid" type="sphere" size="0.04" material="effector"/>
      <site name="eye"/>
    </body>
  </worldbody>

  <tendon>
    <!-- MuJoCo's default limit is soft enough to put the swing 0.06 rad off the exact pendulum's. -->
    <spatial name="cable" limited="true" range="0 1" solreflimit="0.004 1" solimplimit="0.9999 0.9999 0.001"
             width="0.015" rgba="0.12 0.12 0.12 1">
      <site site="hook"/>
      <site site="eye"/>
    </spatial>
  </tendon>

  <sensor>
    <tendonlimitfrc name="tension" tendon="cable"/>
  </sensor>
</mujoco>

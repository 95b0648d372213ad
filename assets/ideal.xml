<!-- The ideal plant, in place of rotors.xml: the controls are a wrench in N and N·m that acts on the body at once. -->
<mujoco>
  <actuator>
    <motor name="thrust" site="imu" gear="0 0 1 0 0 0" ctrlrange="-1 1"/>
    <motor name="roll" site="imu" gear="0 0 0 1 0 0" ctrlrange="-1 1"/>
    <motor name="pitch" site="imu" gear="0 0 0 0 1 0" ctrlrange="-1 1"/>
    <motor name="yaw" site="imu" gear="0 0 0 0 0 1" ctrlrange="-1 1"/>
  </actuator>
</mujoco>

<!-- Real rotors. A control is a speed command in rad/s and an activation is the lagged speed. The gain is zero because
     thrust goes by the square of the speed, which the aerodynamics plugin computes. -->
<mujoco>
  <actuator>
    <general name="rotor1" site="rotor1" gear="0 0 1 0 0 0" dyntype="filterexact" gainprm="0" ctrlrange="0 1"/>
    <general name="rotor2" site="rotor2" gear="0 0 1 0 0 0" dyntype="filterexact" gainprm="0" ctrlrange="0 1"/>
    <general name="rotor3" site="rotor3" gear="0 0 1 0 0 0" dyntype="filterexact" gainprm="0" ctrlrange="0 1"/>
    <general name="rotor4" site="rotor4" gear="0 0 1 0 0 0" dyntype="filterexact" gainprm="0" ctrlrange="0 1"/>
  </actuator>
</mujoco>

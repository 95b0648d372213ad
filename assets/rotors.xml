<!-- Real rotors, one actuator each. A control is a speed command in rad/s and an activation is the lagged speed. The
     gain is zero because thrust goes by the square of the speed, which the aerodynamics plugin computes. -->
<mujoco>
  <default>
    <default class="rotor">
      <general gear="0 0 1 0 0 0" dyntype="filterexact" gainprm="0"/>
    </default>
  </default>
</mujoco>

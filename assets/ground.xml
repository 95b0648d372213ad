<!-- The world: solver settings, sky and floor. mjquad/model/scene.py composes the files in this folder. -->
<mujoco>
  <compiler angle="radian" inertiafromgeom="false"/>
  <option integrator="implicitfast">
    <!-- There are too few bodies to gain from islands. A warm start that is near enough is taken as it stands, so at a
         fine step the swing would run on stale accelerations, and get worse as the step shrinks. -->
    <flag island="disable" warmstart="disable"/>
  </option>
  <size memory="256K"/>
  <statistic extent="1" center="0 0 1" meansize="0.05"/>

  <extension>
    <plugin plugin="mjquad.ground_effect"/>
  </extension>

  <visual>
    <global offwidth="1920" offheight="1080" azimuth="130" elevation="-20"/>
    <headlight ambient="0.45 0.45 0.45" diffuse="0.4 0.4 0.4" specular="0.05 0.05 0.05"/>
    <map znear="0.05" zfar="1000" haze="0.2" shadowclip="5"/>
    <!-- Fewer facets and shadow texels than usual: they nearly halve the time of a frame drawn in software. -->
    <quality shadowsize="2048" numslices="20" numstacks="8" numquads="1"/>
    <rgba haze="0.86 0.9 0.95 1"/>
  </visual>

  <asset>
    <texture name="sky" type="skybox" builtin="gradient" rgb1="0.42 0.62 0.88" rgb2="0.96 0.97 1" width="32" height="192"/>
    <texture name="tiles" type="2d" builtin="checker" width="256" height="256" rgb1="0.7 0.75 0.8" rgb2="0.64 0.7 0.76"/>
    <!-- The texture spans two metres, so each square is one. -->
    <material name="floor" texture="tiles" texuniform="true" texrepeat="1 1" specular="0"/>
    <!-- dm_control's visualize_reward blends each of self, effector and target from _default to _highlight. -->
    <material name="self" rgba="0.16 0.18 0.22 1"/>
    <material name="self_default" rgba="0.16 0.18 0.22 1"/>
    <material name="self_highlight" rgba="0.1 0.55 0.3 1"/>
    <material name="effector" rgba="0.95 0.45 0.1 1"/>
    <material name="effector_default" rgba="0.95 0.45 0.1 1"/>
    <material name="effector_highlight" rgba="0.3 0.85 0.3 1"/>
    <material name="target" rgba="0.9 0.2 0.25 0.5"/>
    <material name="target_default" rgba="0.9 0.2 0.25 0.5"/>
    <material name="target_highlight" rgba="0.3 0.85 0.3 0.5"/>
  </asset>

  <default>
    <!-- A geom touches nothing unless it is solid, and then only the floor. -->
    <geom contype="0" conaffinity="0" solref="0.008 1"/>
    <site size="0.001" group="4"/>
    <default class="solid">
      <geom contype="1"/>
    </default>
  </default>

  <worldbody>
    <!-- A floor that casts shadows speckles itself. -->
    <geom name="floor" type="plane" size="0 0 1" material="floor" castshadow="false" conaffinity="1"/>
    <!-- Adds thrust to rotors near the floor. Its weights are the custom tuple "ground_effect". -->
    <plugin plugin="mjquad.ground_effect"/>
  </worldbody>
</mujoco>

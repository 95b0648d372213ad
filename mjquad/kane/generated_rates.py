"""Accelerations (linear, angular, of the cable's direction) and tension. `centred` has no offset hook.

Generated from derivation.py by tools/generate_equations.py. Do not edit.
"""

from mjquad.compiled.jit import inline
from mjquad.compiled.vectors import Inertia, Quat, Vec

SOURCE_DIGEST = "107865adec71732e"


@inline
def orientation_rate(orientation: Quat, angular_velocity: Vec) -> Quat:
    q_w, q_x, q_y, q_z = orientation
    omega_x, omega_y, omega_z = angular_velocity
    c0 = (1/2)*omega_x
    c1 = (1/2)*q_y
    c2 = (1/2)*q_z
    c3 = (1/2)*omega_y
    c4 = (1/2)*omega_z
    return Quat(-c0*q_x - c1*omega_y - c2*omega_z, c0*q_w + c1*omega_z - c2*omega_y, c0*q_z + c3*q_w - c4*q_x, -c0*q_y + c3*q_x + c4*q_w)


@inline
def free(angular_velocity: Vec, force: Vec, torque: Vec, gravity: float, mass: float, inertia: Inertia, inverse_inertia: Inertia) -> tuple[Vec, Vec, Vec, float]:
    omega_x, omega_y, omega_z = angular_velocity
    F_x, F_y, F_z = force
    tau_x, tau_y, tau_z = torque
    g = gravity
    m = mass
    J_x, J_y, J_z, J_xy, J_xz, J_yz = inertia
    K_x, K_y, K_z, K_xy, K_xz, K_yz = inverse_inertia
    c0 = 1/m
    c1 = J_xy*omega_x + J_y*omega_y + J_yz*omega_z
    c2 = J_xz*omega_x + J_yz*omega_y + J_z*omega_z
    c3 = c1*omega_z - c2*omega_y + tau_x
    c4 = J_x*omega_x + J_xy*omega_y + J_xz*omega_z
    c5 = c2*omega_x - c4*omega_z + tau_y
    c6 = -c1*omega_x + c4*omega_y + tau_z
    return Vec(F_x*c0, F_y*c0, c0*(F_z - g*m)), Vec(K_x*c3 + K_xy*c5 + K_xz*c6, K_xy*c3 + K_y*c5 + K_yz*c6, K_xz*c3 + K_yz*c5 + K_z*c6), Vec(0.0, 0.0, 0.0), 0.0


@inline
def centred(angular_velocity: Vec, force: Vec, torque: Vec, gravity: float, mass: float, inertia: Inertia, inverse_inertia: Inertia, orientation: Quat, cable: Vec, cable_rate: Vec, payload_force: Vec, payload_mass: float, cable_length: float, hook: Vec) -> tuple[Vec, Vec, Vec, float]:
    omega_x, omega_y, omega_z = angular_velocity
    F_x, F_y, F_z = force
    tau_x, tau_y, tau_z = torque
    g = gravity
    m = mass
    J_x, J_y, J_z, J_xy, J_xz, J_yz = inertia
    K_x, K_y, K_z, K_xy, K_xz, K_yz = inverse_inertia
    n_x, n_y, n_z = cable
    dn_x, dn_y, dn_z = cable_rate
    P_x, P_y, P_z = payload_force
    m_p = payload_mass
    ell = cable_length
    c0 = 1/m
    c1 = J_xy*omega_x + J_y*omega_y + J_yz*omega_z
    c2 = J_xz*omega_x + J_yz*omega_y + J_z*omega_z
    c3 = c1*omega_z - c2*omega_y + tau_x
    c4 = J_x*omega_x + J_xy*omega_y + J_xz*omega_z
    c5 = c2*omega_x - c4*omega_z + tau_y
    c6 = -c1*omega_x + c4*omega_y + tau_z
    c7 = 1/m_p
    a0 = F_x*c0
    a1 = F_y*c0
    a2 = c0*(F_z - g*m)
    a3 = K_x*c3 + K_xy*c5 + K_xz*c6
    a4 = K_xy*c3 + K_y*c5 + K_yz*c6
    a5 = K_xz*c3 + K_yz*c5 + K_z*c6
    a6 = P_x*c7
    a7 = P_y*c7
    a8 = c7*(P_z - g*m_p)
    b0 = c0*n_x
    b1 = c0*n_y
    b2 = c0*n_z
    b3 = 0
    b4 = 0
    b5 = 0
    b6 = -c7*n_x
    b7 = -c7*n_y
    b8 = -c7*n_z
    tension = (-ell*((dn_x*dn_x) + (dn_y*dn_y) + (dn_z*dn_z)) - n_x*(-a0 + a6) - n_y*(-a1 + a7) - n_z*(-a2 + a8))/(-b0*n_x - b1*n_y - b2*n_z + b6*n_x + b7*n_y + b8*n_z)
    d_v_x = a0 + b0*tension
    d_v_y = a1 + b1*tension
    d_v_z = a2 + b2*tension
    d_omega_x = a3 + b3*tension
    d_omega_y = a4 + b4*tension
    d_omega_z = a5 + b5*tension
    d_u_x = a6 + b6*tension
    d_u_y = a7 + b7*tension
    d_u_z = a8 + b8*tension
    c8 = 1/ell
    return Vec(d_v_x, d_v_y, d_v_z), Vec(d_omega_x, d_omega_y, d_omega_z), Vec(c8*(d_u_x - d_v_x), c8*(d_u_y - d_v_y), c8*(d_u_z - d_v_z)), tension


@inline
def slung(angular_velocity: Vec, force: Vec, torque: Vec, gravity: float, mass: float, inertia: Inertia, inverse_inertia: Inertia, orientation: Quat, cable: Vec, cable_rate: Vec, payload_force: Vec, payload_mass: float, cable_length: float, hook: Vec) -> tuple[Vec, Vec, Vec, float]:
    omega_x, omega_y, omega_z = angular_velocity
    F_x, F_y, F_z = force
    tau_x, tau_y, tau_z = torque
    g = gravity
    m = mass
    J_x, J_y, J_z, J_xy, J_xz, J_yz = inertia
    K_x, K_y, K_z, K_xy, K_xz, K_yz = inverse_inertia
    q_w, q_x, q_y, q_z = orientation
    n_x, n_y, n_z = cable
    dn_x, dn_y, dn_z = cable_rate
    P_x, P_y, P_z = payload_force
    m_p = payload_mass
    ell = cable_length
    r_x, r_y, r_z = hook
    c0 = 1/m
    c1 = J_xy*omega_x + J_y*omega_y + J_yz*omega_z
    c2 = J_xz*omega_x + J_yz*omega_y + J_z*omega_z
    c3 = c1*omega_z - c2*omega_y + tau_x
    c4 = J_x*omega_x + J_xy*omega_y + J_xz*omega_z
    c5 = c2*omega_x - c4*omega_z + tau_y
    c6 = -c1*omega_x + c4*omega_y + tau_z
    c7 = 1/m_p
    c8 = 2*q_w
    c9 = c8*q_y
    c10 = 2*q_z
    c11 = c8*q_x
    c12 = (q_z*q_z)
    c13 = (q_y*q_y)
    c14 = -c13
    c15 = (q_w*q_w)
    c16 = (q_x*q_x)
    c17 = c15 - c16
    c18 = n_x*(c10*q_x + c9) + n_y*(-c11 + 2*q_y*q_z) + n_z*(c12 + c14 + c17)
    c19 = c8*q_z
    c20 = -c12
    c21 = n_x*(-c19 + 2*q_x*q_y) + n_y*(c13 + c17 + c20) + n_z*(c10*q_y + c11)
    c22 = c18*r_y - c21*r_z
    c23 = n_x*(c14 + c15 + c16 + c20) + n_y*(c19 + 2*q_x*q_y) + n_z*(-c9 + 2*q_x*q_z)
    c24 = -c18*r_x + c23*r_z
    c25 = c21*r_x - c23*r_y
    a0 = F_x*c0
    a1 = F_y*c0
    a2 = c0*(F_z - g*m)
    a3 = K_x*c3 + K_xy*c5 + K_xz*c6
    a4 = K_xy*c3 + K_y*c5 + K_yz*c6
    a5 = K_xz*c3 + K_yz*c5 + K_z*c6
    a6 = P_x*c7
    a7 = P_y*c7
    a8 = c7*(P_z - g*m_p)
    b0 = c0*n_x
    b1 = c0*n_y
    b2 = c0*n_z
    b3 = K_x*c22 + K_xy*c24 + K_xz*c25
    b4 = K_xy*c22 + K_y*c24 + K_yz*c25
    b5 = K_xz*c22 + K_yz*c24 + K_z*c25
    b6 = -c7*n_x
    b7 = -c7*n_y
    b8 = -c7*n_z
    c26 = 2*q_w
    c27 = c26*q_y
    c28 = 2*q_x
    c29 = c27 + c28*q_z
    c30 = c26*q_z
    c31 = -c30 + 2*q_x*q_y
    c32 = c26*q_x
    c33 = -c32 + 2*q_y*q_z
    c34 = (q_y*q_y)
    c35 = (q_z*q_z)
    c36 = -c35
    c37 = (q_w*q_w)
    c38 = (q_x*q_x)
    c39 = c37 - c38
    c40 = c34 + c36 + c39
    c41 = c32 + 2*q_y*q_z
    c42 = -c34
    c43 = c35 + c39 + c42
    c44 = c28*q_y + c30
    c45 = c36 + c37 + c38 + c42
    c46 = -c27 + 2*q_x*q_z
    c47 = -omega_x*r_z + omega_z*r_x
    c48 = omega_y*r_z - omega_z*r_y
    c49 = -a3*r_y + a4*r_x - c47*omega_x + c48*omega_y
    c50 = omega_x*r_y - omega_y*r_x
    c51 = a3*r_z - a5*r_x - c48*omega_z + c50*omega_x
    c52 = -a4*r_z + a5*r_y + c47*omega_z - c50*omega_y
    tension = (-ell*((dn_x*dn_x) + (dn_y*dn_y) + (dn_z*dn_z)) - n_x*(-a0 + a6 + c29*c49 + c31*c51 + c45*c52) - n_y*(-a1 + a7 + c33*c49 + c40*c51 + c44*c52) - n_z*(-a2 + a8 + c41*c51 + c43*c49 + c46*c52))/(-b0*n_x - b1*n_y - b2*n_z + b3*(n_x*(-c29*r_y + c31*r_z) + n_y*(-c33*r_y + c40*r_z) + n_z*(c41*r_z - c43*r_y)) + b4*(n_x*(c29*r_x - c45*r_z) + n_y*(c33*r_x - c44*r_z) + n_z*(c43*r_x - c46*r_z)) + b5*(n_x*(-c31*r_x + c45*r_y) + n_y*(-c40*r_x + c44*r_y) + n_z*(-c41*r_x + c46*r_y)) + b6*n_x + b7*n_y + b8*n_z)
    d_v_x = a0 + b0*tension
    d_v_y = a1 + b1*tension
    d_v_z = a2 + b2*tension
    d_omega_x = a3 + b3*tension
    d_omega_y = a4 + b4*tension
    d_omega_z = a5 + b5*tension
    d_u_x = a6 + b6*tension
    d_u_y = a7 + b7*tension
    d_u_z = a8 + b8*tension
    c53 = 1/ell
    c54 = 2*q_w
    c55 = c54*q_y
    c56 = 2*q_x
    c57 = -omega_x*r_z + omega_z*r_x
    c58 = omega_y*r_z - omega_z*r_y
    c59 = -c57*omega_x + c58*omega_y - d_omega_x*r_y + d_omega_y*r_x
    c60 = c54*q_z
    c61 = omega_x*r_y - omega_y*r_x
    c62 = -c58*omega_z + c61*omega_x + d_omega_x*r_z - d_omega_z*r_x
    c63 = (q_x*q_x)
    c64 = (q_y*q_y)
    c65 = -c64
    c66 = (q_w*q_w)
    c67 = (q_z*q_z)
    c68 = c66 - c67
    c69 = c57*omega_z - c61*omega_y - d_omega_y*r_z + d_omega_z*r_y
    c70 = c54*q_x
    c71 = -c63
    return Vec(d_v_x, d_v_y, d_v_z), Vec(d_omega_x, d_omega_y, d_omega_z), Vec(c53*(c59*(c55 + c56*q_z) + c62*(-c60 + 2*q_x*q_y) + c69*(c63 + c65 + c68) + d_u_x - d_v_x), c53*(c59*(-c70 + 2*q_y*q_z) + c62*(c64 + c68 + c71) + c69*(c56*q_y + c60) + d_u_y - d_v_y), c53*(c59*(c65 + c66 + c67 + c71) + c62*(c70 + 2*q_y*q_z) + c69*(-c55 + 2*q_x*q_z) + d_u_z - d_v_z)), tension

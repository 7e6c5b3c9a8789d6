//! The coordinates of a cube map.

/// The face of a cube map that a direction points at, the S and T coordinates there, and twice the major axis.
pub(super) fn coordinates([x, y, z]: [f64; 3]) -> [f64; 4] {
    let (axis, major, [if_positive, if_negative]) = if z.abs() >= x.abs() && z.abs() >= y.abs() {
        (2.0, z, [[x, -y], [-x, -y]])
    } else if y.abs() >= x.abs() {
        (1.0, y, [[x, z], [x, -z]])
    } else {
        (0.0, x, [[-z, -y], [z, -y]])
    };
    let (side, [s, t]) = if major < 0.0 { (1.0, if_negative) } else { (0.0, if_positive) };
    [2.0 * axis + side, s, t, 2.0 * major]
}

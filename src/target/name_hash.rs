//! What the build script and the name tables share. The hash is the same on every host.

#[inline]
pub(super) fn hash(name: &[u8]) -> usize {
    let mix = |state: u64, word: u64| (state.rotate_left(29) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let state = name.as_chunks().0.iter().fold(name.len() as u64, |state, word| mix(state, u64::from_le_bytes(*word)));
    // Reading some bytes twice is faster than reading the last few one by one.
    let tail = match (name.last_chunk(), name.first_chunk(), name.last_chunk()) {
        (Some(&last), ..) => u64::from_le_bytes(last),
        (_, Some(&first), Some(&last)) => {
            u64::from(u32::from_le_bytes(first)) << 32 | u64::from(u32::from_le_bytes(last))
        }
        _ => name.iter().fold(0, |word, &byte| word << 8 | u64::from(byte)),
    };
    (mix(state, tail) >> 40) as usize
}

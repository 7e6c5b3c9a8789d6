//! A function's stack frame: `frameInfo`, `fixedStack` and `stack`.

#[derive(Clone, Debug, Default)]
pub(crate) struct FrameInfo {
    /// `None` where the input lacks the key.
    pub stack_size: Option<u32>,
    pub max_alignment: u32,
    /// The fixed objects, and then the others.
    pub objects: Vec<StackObject>,
    /// Whether the function has a `stack:` key. If not, it may be a fragment that has lost its objects.
    pub lists_objects: bool,
    /// Whether our back end has chosen the objects' offsets, in place of those in the input.
    pub has_new_offsets: bool,
}

impl FrameInfo {
    /// The objects that are not fixed.
    pub fn locals(&self) -> impl Iterator<Item = &StackObject> {
        self.objects.iter().filter(|object| !object.fixed)
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct StackObject {
    pub id: u32,
    /// Listed under `fixedStack`, at an offset that the calling convention decides.
    pub fixed: bool,
    pub offset: i64,
    /// Its place in the block of locals, which LLVM may lay out before the rest of the frame.
    pub local_offset: Option<i64>,
    /// `None` when the size is known only at run time.
    pub size: Option<u64>,
    pub alignment: u64,
    pub is_spill_slot: bool,
}

impl Default for StackObject {
    fn default() -> Self {
        Self { id: 0, fixed: false, offset: 0, local_offset: None, size: Some(0), alignment: 1, is_spill_slot: false }
    }
}

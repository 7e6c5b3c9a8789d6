//! The attributes of functions, parameters, results and calls.

/// `nounwind`, `align 4`, `range(i32 0, 64)` or `"amdgpu-ieee"="false"`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Attribute<'s> {
    /// Without quotes.
    pub key: &'s str,
    /// Without quotes or parentheses. Empty if the attribute has none.
    pub value: &'s str,
}

/// A list of attributes, in which each group such as `#0` has been replaced by its members.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Attributes<'s>(pub Vec<Attribute<'s>>);

impl<'s> Attributes<'s> {
    pub fn has(&self, key: &str) -> bool {
        self.get(key).is_some()
    }

    /// As in LLVM, the last of several values holds.
    pub fn get(&self, key: &str) -> Option<&'s str> {
        self.0.iter().rfind(|attribute| attribute.key == key).map(|attribute| attribute.value)
    }

    /// The value of an attribute such as `align` or `dereferenceable`.
    pub fn number(&self, key: &str) -> Option<u64> {
        self.get(key)?.trim().parse().ok()
    }

    /// The bounds of `range(i32 0, 256)`: from the first up to the second, which is left out, perhaps wrapping round.
    pub fn range(&self) -> Option<[i128; 2]> {
        let (low, high) = self.get("range")?.trim().split_once(' ')?.1.split_once(',')?;
        Some([low.trim().parse().ok()?, high.trim().parse().ok()?])
    }
}

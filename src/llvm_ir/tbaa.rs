//! Type-based alias analysis: whether two `!tbaa` tags let LLVM assume that their accesses do not overlap.
//!
//! ```text
//! !0 = !{!"root"}    !1 = !{!"omnipotent char", !0, i64 0}    !2 = !{!"int", !1, i64 0}    !3 = !{!"float", !1, i64 0}
//! !{!2, !2, i64 0}  and  !{!3, !3, i64 0}  do not overlap, but either may overlap  !{!1, !1, i64 0}
//! ```

use super::IrModule;
use super::metadata::Metadata;

/// Type nodes may form a circle in a malformed module, so a path is cut off here.
const MAX_DEPTH: usize = 64;

impl<'s> IrModule<'s> {
    /// The tags are given by number. `None` if one of them is missing, or is no access tag.
    pub fn tbaa_rules_out_overlap(&self, one: &str, other: &str) -> Option<bool> {
        let (one, other) = (self.access_path(one)?, self.access_path(other)?);
        // An access may overlap any access to something that it is a part of.
        let may_overlap = one.contains(&other[0]) || other.contains(&one[0]);
        // Types under different roots come from different languages, and nothing is known of them.
        let root = |path: &[(&'s str, u64)]| path.last().map(|&(node, _)| node);
        Some(!may_overlap && root(&one) == root(&other))
    }

    /// The types that an access goes through, from its base type to the root, each with the offset within it.
    fn access_path(&self, tag: &str) -> Option<Vec<(&'s str, u64)>> {
        let [Metadata::Node(base), Metadata::Node(_), offset, ..] = self.node(tag)[..] else { return None };
        let start = (base, offset.natural()?);
        Some(std::iter::successors(Some(start), |&(ty, offset)| self.member_at(ty, offset)).take(MAX_DEPTH).collect())
    }

    /// The member of a struct that holds `offset`. A scalar type lists its parent as its only member.
    fn member_at(&self, ty: &str, offset: u64) -> Option<(&'s str, u64)> {
        let node = self.node(ty);
        node.get(1..)?.chunks(2).rev().find_map(|member| {
            let Metadata::Node(ty) = member[0] else { return None };
            Some((ty, offset.checked_sub(member.get(1).map_or(Some(0), Metadata::natural)?)?))
        })
    }
}

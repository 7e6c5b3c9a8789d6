//! What scoped metadata and `noalias` parameters promise about two accesses.

use rustc_hash::FxHashMap;

use super::body::{Body, Constant, Definition};
use super::instruction::{CastOp, Operation, ValueId};
use super::{IrModule, Metadata};

/// A pointer is traced through at most this many values.
const MAX_TRACE: usize = 32;

impl IrModule<'_> {
    /// Whether an access with the `!alias.scope` list `scopes` is disjoint from one with the `!noalias` list `excluded`.
    /// It is if, in some domain, all of its scopes are excluded. The lists are given by number.
    pub fn scopes_rule_out_overlap(&self, scopes: &str, excluded: &str) -> bool {
        let domain = |scope: &Metadata| match scope {
            Metadata::Node(scope) => self.node(scope).get(1).copied(),
            _ => None,
        };
        let excluded = self.node(excluded);
        let (inside, outside): (Vec<_>, Vec<_>) = self.node(scopes).into_iter().partition(|it| excluded.contains(it));
        let open = Vec::from_iter(outside.iter().map(domain));
        inside.iter().map(domain).any(|domain| domain.is_some() && !open.contains(&domain))
    }
}

/// What a pointer may be based on.
#[derive(Clone, Copy, Default)]
struct Origins {
    /// A bit for each parameter.
    parameters: u64,
    has_global: bool,
    /// It may have been loaded from memory, and so be based on any pointer that has escaped.
    has_load: bool,
}

/// Traces the pointers of one function back to its parameters.
pub(crate) struct Provenance<'s> {
    body: Body<'s>,
    by_name: FxHashMap<&'s str, ValueId>,
    /// `None` for a pointer that may be based on anything.
    origins: FxHashMap<ValueId, Option<Origins>>,
    noalias: u64,
    uncaptured: u64,
}

impl<'s> Provenance<'s> {
    pub fn new(body: Body<'s>) -> Self {
        let by_name = body.values.iter().filter_map(|(id, value)| Some((value.name?, id))).collect();
        let (mut noalias, mut uncaptured) = (0, 0);
        for (parameter, bit) in body.header.prototype.parameters.iter().zip(0..u64::BITS) {
            let captures_none = parameter.attributes.0.iter().any(|it| (it.key, it.value) == ("captures", "none"));
            noalias |= u64::from(parameter.has("noalias")) << bit;
            uncaptured |= u64::from(captures_none || parameter.has("nocapture")) << bit;
        }
        Self { body, by_name, origins: FxHashMap::default(), noalias, uncaptured }
    }

    /// Whether one of the two pointers is based on `noalias` parameters alone, and the other on none of those.
    pub fn are_disjoint(&mut self, one: &str, other: &str) -> bool {
        let [Some(one), Some(other)] = [one, other].map(|name| self.origins_of(name)) else { return false };
        let excludes = |own: Origins, other: Origins| {
            let exclusive = self.noalias & !other.parameters & if other.has_load { self.uncaptured } else { u64::MAX };
            !own.has_global && !own.has_load && own.parameters & !exclusive == 0
        };
        excludes(one, other) || excludes(other, one)
    }

    fn origins_of(&mut self, name: &str) -> Option<Origins> {
        let pointer = *self.by_name.get(name)?;
        *self.origins.entry(pointer).or_insert_with(|| trace(&self.body, pointer))
    }
}

fn trace(body: &Body, pointer: ValueId) -> Option<Origins> {
    let (mut origins, mut pending, mut seen) = (Origins::default(), vec![pointer], Vec::new());
    while let Some(value) = pending.pop() {
        if seen.contains(&value) {
            continue;
        }
        seen.push(value);
        match &body.values[value].definition {
            _ if seen.len() > MAX_TRACE => return None,
            Definition::Parameter => {
                let position = body.parameters.iter().position(|&parameter| parameter == value)?;
                origins.parameters |= 1_u64.checked_shl(position as u32)?;
            }
            Definition::Constant(Constant::Global(_)) => origins.has_global = true,
            Definition::Constant(Constant::Poison | Constant::Undef) => {}
            Definition::Constant(_) => return None,
            Definition::Inst(inst) => match &body.insts[*inst].operation {
                Operation::GetElementPtr { base, .. } => pending.push(*base),
                Operation::Cast { op: CastOp::AddrSpaceCast | CastOp::Bitcast, value } => pending.push(*value),
                Operation::Select { if_true, if_false, .. } => pending.extend([*if_true, *if_false]),
                Operation::Phi(inputs) => pending.extend(inputs.iter().map(|&(_, input)| input)),
                Operation::Load(_) => origins.has_load = true,
                _ => return None,
            },
        }
    }
    Some(origins)
}

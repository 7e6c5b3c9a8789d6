//! Groups the products of a sum into dot-product instructions, and builds their operands.
//!
//! If an operand's elements are already in the right positions, the register is read as it is. A slot without a
//! product, or whose condition is false, gets a zero in the right operand. The left operand may hold anything there.

use smallvec::SmallVec;

use super::sum::{BYTE, Condition, Element, Factor, Other, Product, Sum};
use crate::analysis::terms::{Field, Holder, Term, Terms};
use crate::ir::{NewInst, Operand};
use crate::passes::optional::{Replacement, literal};
use crate::target::{Isa, Opcode, Role, modifier, op};

/// The V_PERM_B32 selector of a zero byte, and of the first byte of its first source.
const ZERO_BYTE: u32 = 12;
const FIRST_SOURCE: u32 = 4;

/// What the products of one instruction have in common.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Form {
    bits: u32,
    left_signed: bool,
    right_signed: bool,
    has_constants: bool,
}

impl Form {
    fn of(product: &Product, has_negative_constants: bool) -> Self {
        let Field { bits, signed: left_signed, .. } = product.left.field;
        let (right_signed, has_constants) = match product.right {
            Factor::Element(right) => (right.field.signed, false),
            Factor::Constant(value) => (has_negative_constants && value < 1 << (bits - 1), true),
        };
        Self { bits, left_signed, right_signed, has_constants }
    }

    fn slots(self) -> usize {
        (32 / self.bits) as usize
    }

    fn instruction(self, isa: &'static Isa, sources: [Operand; 3]) -> NewInst {
        let opcode = match (self.bits, self.left_signed || self.right_signed) {
            (BYTE, true) => op::V_DOT4_I32_IU8,
            (BYTE, false) => op::V_DOT4_U32_U8,
            (_, true) => op::V_DOT8_I32_IU4,
            (_, false) => op::V_DOT8_U32_U4,
        };
        let signs = Role::SOURCES.into_iter().zip([self.left_signed, self.right_signed, false]);
        signs.fold(NewInst::alu(isa, opcode, sources), |new, ((_, modifiers), signed)| {
            new.with(modifiers, modifier::OP_SEL_HI | if signed { modifier::NEG } else { 0 })
        })
    }
}

/// Emits the code for `sum`, and returns the operand that holds its value.
pub(super) fn sum(replacement: &mut Replacement, terms: &Terms, sum: &Sum) -> Operand {
    let mut emitter = DotEmitter { replacement, terms };
    let start = emitter.others(&sum.others);
    groups(&sum.products).iter().fold(start, |total, (form, group)| emitter.dot(*form, group, total))
}

/// Groups the products by instruction. Products of the same two registers go together as long as they fill an
/// instruction. The remaining ones are grouped by form.
fn groups(products: &[Product]) -> Vec<(Form, Vec<Product>)> {
    let has_negative_constants = products.iter().any(|product| matches!(product.right, Factor::Constant(..0)));
    let form = |product: &Product| Form::of(product, has_negative_constants);
    let sources = |product: &Product| (form(product), product.left.source, element(product.right).map(|it| it.source));
    let mut products = products.to_vec();
    products.sort_by_key(|product| (sources(product), product.left.field));
    let (mut groups, mut rest) = (Vec::new(), Vec::new());
    for alike in products.chunk_by(|a, b| sources(a) == sources(b)) {
        let full = alike.chunks_exact(form(&alike[0]).slots());
        rest.extend_from_slice(full.remainder());
        groups.extend(full.map(<[Product]>::to_vec));
    }
    for alike in rest.chunk_by(|a, b| form(a) == form(b)) {
        groups.extend(alike.chunks(form(&alike[0]).slots()).map(<[Product]>::to_vec));
    }
    groups.into_iter().map(|group| (form(&group[0]), group)).collect()
}

fn element(factor: Factor) -> Option<Element> {
    match factor {
        Factor::Element(element) => Some(element),
        Factor::Constant(_) => None,
    }
}

/// An element that is at bit `from` of its dword, and that the operand needs at bit `to`.
#[derive(Clone, Copy)]
struct Placement {
    source: Term,
    from: u32,
    to: u32,
}

struct DotEmitter<'a, 'f> {
    replacement: &'a mut Replacement<'f>,
    terms: &'a Terms,
}

impl DotEmitter<'_, '_> {
    fn compute<const N: usize>(&mut self, opcode: Opcode, sources: [Operand; N]) -> Operand {
        self.replacement.compute(NewInst::alu(self.replacement.func.isa(), opcode, sources))
    }

    fn others(&mut self, others: &[Other]) -> Operand {
        let (mut constant, mut added, mut subtracted) = (0_i32, Vec::new(), Vec::new());
        for &other in others {
            match other {
                Other::Constant(value) => constant = constant.wrapping_add(value),
                Other::Added(holder) => added.push(self.value(holder)),
                Other::Subtracted(holder) => subtracted.push(self.value(holder)),
            }
        }
        added.extend((constant != 0 || added.is_empty()).then(|| literal(constant as u32)));
        let total = self.combine(&added, op::V_ADD_U32_e64, op::V_ADD3_U32_e64);
        subtracted.into_iter().fold(total, |total, value| self.compute(op::V_SUB_U32_e64, [total, value]))
    }

    fn value(&mut self, holder: Holder) -> Operand {
        let dword = self.replacement.dword_around(holder).into();
        if holder.lane % 2 == 1 { self.compute(op::V_LSHRREV_B32_e64, [literal(16), dword]) } else { dword }
    }

    /// Folds one or more values with an operation that has forms for two and for three.
    fn combine(&mut self, values: &[Operand], two: Opcode, three: Opcode) -> Operand {
        values[1..].chunks(2).fold(values[0], |total, next| match *next {
            [a, b] => self.compute(three, [total, a, b]),
            _ => self.compute(two, [total, next[0]]),
        })
    }

    fn dot(&mut self, form: Form, group: &[Product], total: Operand) -> Operand {
        let slots = self.slots(form, group);
        let place = |element: Element, to| Placement { source: element.source, from: self.bit_in_dword(element), to };
        let placed = || group.iter().zip(slots.iter().copied());
        let left: Vec<_> = placed().map(|(product, to)| place(product.left, to)).collect();
        let right: Vec<_> = placed().filter_map(|(product, to)| Some(place(element(product.right)?, to))).collect();

        // For each condition, the bits of the right operand that it enables: all bits of an element, or the set bits of
        // a constant.
        let mut parts: Vec<(Option<Condition>, u32)> = Vec::new();
        for (product, to) in placed() {
            let value = if let Factor::Constant(value) = product.right { value as u32 } else { u32::MAX };
            let bits = (value & product.left.field.mask()) << to;
            match parts.iter_mut().find(|(condition, _)| *condition == product.condition) {
                Some((_, enabled)) => *enabled |= bits,
                None => parts.push((product.condition, bits)),
            }
        }
        let (left, _) = self.gather(form, &left);
        let right = if form.has_constants { self.chosen_bits(&parts) } else { self.masked(form, &right, &parts) };
        self.replacement.compute(form.instruction(self.replacement.func.isa(), [left, right, total]))
    }

    /// The bit position of each product in the operands. A product stays where its left factor is, unless another has
    /// taken that slot.
    fn slots(&self, form: Form, group: &[Product]) -> SmallVec<[u32; 8]> {
        let mut free: SmallVec<[u32; 8]> = (0..32).step_by(form.bits as usize).collect();
        let mut claim = |bit| Some(free.remove(free.iter().position(|&slot| slot == bit)?));
        let own: SmallVec<[_; 8]> = group.iter().map(|product| claim(self.bit_in_dword(product.left))).collect();
        own.into_iter().map(|slot| slot.unwrap_or_else(|| free.remove(0))).collect()
    }

    fn holder(&self, source: Term) -> Holder {
        self.terms.holder(source).expect("an element is readable")
    }

    fn bit_in_dword(&self, element: Element) -> u32 {
        element.field.offset + self.holder(element.source).lane % 2 * 16
    }

    /// The gathered elements, and zero in every slot that does not count.
    fn masked(&mut self, form: Form, elements: &[Placement], parts: &[(Option<Condition>, u32)]) -> Operand {
        let (value, is_clean) = self.gather(form, elements);
        match *parts {
            [(None, _)] if is_clean => value,
            [(Some(condition), _)] if is_clean => self.when(condition, value),
            _ => {
                let mask = self.chosen_bits(parts);
                self.compute(op::V_AND_B32_e64, [mask, value])
            }
        }
    }

    fn chosen_bits(&mut self, parts: &[(Option<Condition>, u32)]) -> Operand {
        let chosen =
            |&(condition, bits): &(Option<_>, u32)| condition.map_or(literal(bits), |it| self.when(it, literal(bits)));
        let parts: Vec<_> = parts.iter().map(chosen).collect();
        self.combine(&parts, op::V_OR_B32_e64, op::V_OR3_B32_e64)
    }

    fn when(&mut self, condition: Condition, value: Operand) -> Operand {
        let [if_clear, if_set] = if condition.when { [literal(0), value] } else { [value, literal(0)] };
        self.compute(op::V_CNDMASK_B32_e64, [if_clear, if_set, condition.mask.into()])
    }

    /// Builds a dword with each element in its slot. Also returns whether the unused slots are known to be zero.
    fn gather(&mut self, form: Form, elements: &[Placement]) -> (Operand, bool) {
        let is_full = elements.len() == form.slots();
        if elements.iter().all(|it| it.source == elements[0].source && it.from == it.to) {
            (self.dword(elements[0].source), is_full)
        } else if form.bits == BYTE {
            (self.permute(elements), true)
        } else {
            (self.blend(form, elements), is_full)
        }
    }

    fn dword(&mut self, source: Term) -> Operand {
        self.replacement.dword_around(self.holder(source)).into()
    }

    /// Gathers bytes with `V_PERM_B32`. The first one takes bytes from two registers, and each further one adds those
    /// of another.
    fn permute(&mut self, elements: &[Placement]) -> Operand {
        let runs: Vec<_> = elements.chunk_by(|a, b| a.source == b.source).collect();
        let mut selector = [ZERO_BYTE; 4];
        runs[0].iter().for_each(|it| selector[(it.to / BYTE) as usize] = it.from / BYTE);
        let mut gathered = self.dword(runs[0][0].source);
        for run in &runs[usize::from(runs.len() > 1)..] {
            run.iter().for_each(|it| selector[(it.to / BYTE) as usize] = FIRST_SOURCE + it.from / BYTE);
            let sources =
                [self.dword(run[0].source), gathered, literal(u32::from_le_bytes(selector.map(|it| it as u8)))];
            gathered = self.compute(op::V_PERM_B32_e64, sources);
            (0..).zip(&mut selector).filter(|(_, choice)| **choice != ZERO_BYTE).for_each(|(at, choice)| *choice = at);
        }
        gathered
    }

    /// Gathers nibbles, for which there is no permute instruction. Those that move by the same distance are shifted
    /// together, and merged with `V_BFI_B32`.
    fn blend(&mut self, form: Form, elements: &[Placement]) -> Operand {
        let mut gathered = None;
        for run in elements.chunk_by(|a, b| a.source == b.source && a.from + b.to == b.from + a.to) {
            let (Placement { source, from, to }, wanted) = (run[0], Field::low(form.bits, false).mask());
            let mut moved = self.dword(source);
            if from != to {
                let shift = if from < to { op::V_LSHLREV_B32_e64 } else { op::V_LSHRREV_B32_e64 };
                moved = self.compute(shift, [literal(from.abs_diff(to)), moved]);
            }
            let mask = literal(run.iter().fold(0, |mask, it| mask | wanted << it.to));
            gathered = Some(gathered.map_or(moved, |earlier| self.compute(op::V_BFI_B32_e64, [mask, moved, earlier])));
        }
        gathered.expect("a group is never empty")
    }
}

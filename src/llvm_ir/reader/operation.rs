//! The grammar of each instruction, and of the constant expressions that are spelled like them.

use nom::Parser;
use nom::combinator::{map_opt, opt};
use nom::sequence::preceded;
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::cursor::{Read, Reader, Typed};
use super::scope::local;
use super::typing::{self, *};
use crate::llvm_ir::lexical::{address_space, alignment, keyword, number, parenthesised, punctuation, word};
use crate::llvm_ir::{
    Access, Atomic, AtomicOrdering, BinaryOp, BlockId, CastOp, Constant, Definition, FloatPredicate, InstFlags,
    IntPredicate, Operation, RmwOp, Type, TypeKind, ValueId,
};
use crate::source::token::{between, failure, unknown, unsupported};

/// An operation and the type of its result.
type Parsed<'s> = Read<'s, (Operation<'s>, Type)>;

/// The flags that may follow `opcode`.
fn allowed_flags(opcode: &str) -> InstFlags {
    match opcode {
        "add" | "sub" | "mul" | "shl" | "trunc" => InstFlags::NUW | InstFlags::NSW,
        "udiv" | "sdiv" | "lshr" | "ashr" => InstFlags::EXACT,
        "or" => InstFlags::DISJOINT,
        "zext" | "uitofp" => InstFlags::NNEG,
        "icmp" => InstFlags::SAMESIGN,
        "getelementptr" => InstFlags::INBOUNDS | InstFlags::NUSW | InstFlags::NUW,
        "fadd" | "fsub" | "fmul" | "fdiv" | "frem" | "fneg" | "fcmp" | "fptrunc" | "fpext" | "select" | "phi"
        | "call" => InstFlags::FAST,
        "load" | "store" | "atomicrmw" => InstFlags::VOLATILE,
        "cmpxchg" => InstFlags::VOLATILE | InstFlags::WEAK,
        _ => InstFlags::empty(),
    }
}

fn flag(word: &str) -> Option<InstFlags> {
    Some(match word {
        "nuw" => InstFlags::NUW,
        "nsw" => InstFlags::NSW,
        "exact" => InstFlags::EXACT,
        "disjoint" => InstFlags::DISJOINT,
        "nneg" => InstFlags::NNEG,
        "samesign" => InstFlags::SAMESIGN,
        "inbounds" => InstFlags::INBOUNDS | InstFlags::NUSW,
        "nusw" => InstFlags::NUSW,
        "nnan" => InstFlags::NNAN,
        "ninf" => InstFlags::NINF,
        "nsz" => InstFlags::NSZ,
        "arcp" => InstFlags::ARCP,
        "contract" => InstFlags::CONTRACT,
        "afn" => InstFlags::AFN,
        "reassoc" => InstFlags::REASSOC,
        "fast" => InstFlags::FAST,
        "volatile" => InstFlags::VOLATILE,
        "weak" => InstFlags::WEAK,
        _ => return None,
    })
}

impl<'s> Reader<'_, 's> {
    /// An instruction from its opcode to its last operand.
    pub fn operation(&mut self) -> Read<'s, Typed<'s>> {
        let mut opcode = self.expect("an instruction", word)?;
        let mut flags = InstFlags::empty();
        if let "tail" | "musttail" | "notail" = opcode {
            flags.set(InstFlags::TAIL, opcode != "notail");
            flags.set(InstFlags::MUSTTAIL, opcode == "musttail");
            opcode = self.expect("`call`", keyword("call"))?;
        }
        let is_atomic = matches!(opcode, "load" | "store") && self.eat(keyword("atomic"))?;
        flags |= self.flags(opcode)?;
        let (operation, ty) = match opcode {
            "fneg" => self.operand(FLOATS).map(|(value, ty)| (Operation::FNeg(value), ty))?,
            "freeze" => self.operand(ANY).map(|(value, ty)| (Operation::Freeze(value), ty))?,
            "icmp" => {
                let predicate = self.expect("a predicate, such as `ult`", map_opt(word, IntPredicate::named))?;
                let (left, right, ty) = self.pair(COMPARABLE)?;
                (Operation::ICmp { predicate, left, right }, ty.with_element(TypeKind::Integer(1)))
            }
            "fcmp" => {
                let predicate = self.expect("a predicate, such as `olt`", map_opt(word, FloatPredicate::named))?;
                let (left, right, ty) = self.pair(FLOATS)?;
                (Operation::FCmp { predicate, left, right }, ty.with_element(TypeKind::Integer(1)))
            }
            "select" => self.select()?,
            "phi" => self.phi()?,
            "extractvalue" | "insertvalue" => self.aggregate_access(opcode == "insertvalue")?,
            "alloca" => self.alloca()?,
            "load" => {
                let (at, ty) = (self.here(), self.ty()?);
                ANY.require(at, &ty)?;
                self.comma()?;
                let (pointer, _) = self.operand(POINTER)?;
                (Operation::Load(self.access(pointer, is_atomic, ty.align)?), ty)
            }
            "store" => {
                let (value, ty) = self.operand(ANY)?;
                self.comma()?;
                let (pointer, _) = self.operand(POINTER)?;
                (Operation::Store { access: self.access(pointer, is_atomic, ty.align)?, value }, Type::VOID)
            }
            "atomicrmw" => {
                let op = self.expect("an operation, such as `add`", map_opt(word, RmwOp::named))?;
                let (pointer, _) = self.operand(POINTER)?;
                self.comma()?;
                let (value, ty) = self.operand(Class::of_rmw(op))?;
                (Operation::AtomicRmw { op, access: self.access(pointer, true, ty.size)?, value }, ty)
            }
            "cmpxchg" => self.compare_exchange()?,
            "fence" => (Operation::Fence(self.atomic()?), Type::VOID),
            "call" => self.call()?,
            "ret" => (Operation::Ret(self.returned()?), Type::VOID),
            "br" => (self.branch()?, Type::VOID),
            "switch" => (self.switch()?, Type::VOID),
            "unreachable" => (Operation::Unreachable, Type::VOID),
            "invoke" | "callbr" | "indirectbr" | "resume" | "landingpad" | "catchswitch" | "catchpad" | "catchret"
            | "cleanuppad" | "cleanupret" | "va_arg" => return Err(unsupported(opcode, format!("`{opcode}`"))),
            _ => self.pure_operation(opcode)?.ok_or_else(|| unknown("instruction", opcode, None))?,
        };
        Ok(Typed { operation, flags, ty })
    }

    /// What follows the opcode of a constant expression. `None`, with nothing read, if `opcode` starts none.
    pub fn expression(&mut self, opcode: &'s str) -> Read<'s, Option<Typed<'s>>> {
        let is_other = matches!(opcode, "getelementptr" | "extractelement" | "insertelement" | "shufflevector");
        if !is_other && BinaryOp::named(opcode).is_none() && CastOp::named(opcode).is_none() {
            return Ok(None);
        }
        let flags = self.flags(opcode)?;
        self.eat((keyword("inrange"), parenthesised))?;
        self.expect("`(`", punctuation('('))?;
        let parsed = self.pure_operation(opcode)?;
        self.expect("`)`", punctuation(')'))?;
        Ok(parsed.map(|(operation, ty)| Typed { operation, flags, ty }))
    }

    /// The operations that may also be constants.
    fn pure_operation(&mut self, opcode: &str) -> Read<'s, Option<(Operation<'s>, Type)>> {
        if let Some(op) = BinaryOp::named(opcode) {
            let (left, right, ty) = self.pair(Class::of_binary(op))?;
            return Ok(Some((Operation::Binary { op, left, right }, ty)));
        }
        if let Some(op) = CastOp::named(opcode) {
            let (value, from) = self.operand(ANY)?;
            self.expect("`to`", keyword("to"))?;
            let (at, to) = (self.here(), self.ty()?);
            if !typing::is_valid_cast(op, &from, &to) {
                return Err(failure(at, format!("`{opcode}` cannot turn `{from}` into `{to}`")));
            }
            return Ok(Some((Operation::Cast { op, value }, to)));
        }
        Ok(Some(match opcode {
            "getelementptr" => self.element_pointer()?,
            "extractelement" => {
                let (vector, ty) = self.operand(VECTOR)?;
                self.comma()?;
                (Operation::ExtractElement { vector, index: self.operand(INTEGER)?.0 }, ty.element().clone())
            }
            "insertelement" => {
                let (vector, ty) = self.operand(VECTOR)?;
                self.comma()?;
                let element = self.operand_of(ty.element())?;
                self.comma()?;
                (Operation::InsertElement { vector, element, index: self.operand(INTEGER)?.0 }, ty)
            }
            "shufflevector" => self.shuffle()?,
            _ => return Ok(None),
        }))
    }

    fn flags(&mut self, opcode: &str) -> Read<'s, InstFlags> {
        let mut flags = InstFlags::empty();
        while let (at, Some(next)) = (self.here(), self.take(opt(map_opt(word, flag)))?) {
            if !allowed_flags(opcode).contains(next) {
                return Err(failure(at, format!("`{opcode}` cannot have this flag")));
            }
            flags |= next;
        }
        Ok(flags)
    }

    /// `i32 %a, %b`. A constant expression repeats the type.
    fn pair(&mut self, class: Class) -> Read<'s, (ValueId, ValueId, Type)> {
        let (left, ty) = self.operand(class)?;
        self.comma()?;
        let right = if self.depth > 0 { self.operand_of(&ty)? } else { self.value(&ty)? };
        Ok((left, right, ty))
    }

    fn select(&mut self) -> Parsed<'s> {
        let at = self.here();
        let (condition, shape) = self.operand(BOOLEANS)?;
        self.comma()?;
        let (if_true, ty) = self.operand(ANY)?;
        self.comma()?;
        let if_false = self.operand_of(&ty)?;
        if shape.vector_len().is_some() && shape.vector_len() != ty.vector_len() {
            return Err(failure(at, format!("this condition does not fit `{ty}`")));
        }
        Ok((Operation::Select { condition, if_true, if_false }, ty))
    }

    fn phi(&mut self) -> Parsed<'s> {
        let (at, ty) = (self.here(), self.ty()?);
        ANY.require(at, &ty)?;
        let mut incoming = Vec::new();
        while if incoming.is_empty() { self.here().starts_with('[') } else { self.more_operands() } {
            self.expect("`[`", punctuation('['))?;
            let value = self.value(&ty)?;
            self.comma()?;
            incoming.push((self.block_name()?, value));
            self.expect("`]`", punctuation(']'))?;
        }
        Ok((Operation::Phi(incoming), ty))
    }

    fn shuffle(&mut self) -> Parsed<'s> {
        let (left, ty) = self.operand(VECTOR)?;
        self.comma()?;
        let right = self.operand_of(&ty)?;
        self.comma()?;
        let at = self.here();
        let (mask, shape) = self.operand(VECTOR)?;
        let (len, sources) = (shape.vector_len().unwrap_or(0) as usize, 2 * ty.vector_len().unwrap_or(0));
        let pick = |&element: &ValueId| match self.constant_at(element)? {
            Constant::Bits(words) if words[0] < sources => Some(Some(words[0] as u32)),
            Constant::Undef | Constant::Poison => Some(None),
            _ => None,
        };
        let mask = match self.constant_at(mask).filter(|_| shape.element().kind == TypeKind::Integer(32)) {
            Some(Constant::Zero) => Some(vec![Some(0); len]),
            // A name that is not defined yet also stands for poison.
            Some(Constant::Undef | Constant::Poison) if !between(at, self.rest).contains('%') => Some(vec![None; len]),
            Some(Constant::Aggregate(elements)) => elements.iter().map(pick).collect(),
            _ => None,
        };
        let mask = mask.ok_or_else(|| failure(at, format!("expected a constant vector of `i32` below {sources}")))?;
        Ok((Operation::ShuffleVector { left, right, mask }, shape.with_element(ty.element().kind.clone())))
    }

    fn constant_at(&self, value: ValueId) -> Option<&Constant<'s>> {
        if let Definition::Constant(constant) = &self.scope.values[value].definition { Some(constant) } else { None }
    }

    fn aggregate_access(&mut self, inserts: bool) -> Parsed<'s> {
        let (aggregate, ty) = self.operand(ANY)?;
        let mut inserted = None;
        if inserts {
            self.comma()?;
            inserted = Some((self.here(), self.operand(ANY)?));
        }
        let (mut indices, mut inner) = (SmallVec::new(), &ty);
        self.comma()?;
        while indices.is_empty() || self.more_operands() {
            let (at, index) = (self.here(), self.expect("an index", number)?);
            inner =
                aggregate_member(inner, index).ok_or_else(|| failure(at, format!("`{inner}` has no such member")))?;
            indices.push(index);
        }
        let Some((at, (member, member_type))) = inserted else {
            return Ok((Operation::ExtractValue { aggregate, indices }, inner.clone()));
        };
        super::constant::require_same(at, &member_type, inner)?;
        Ok((Operation::InsertValue { aggregate, member, indices }, ty))
    }

    fn alloca(&mut self) -> Parsed<'s> {
        if let Some(word) = self.take(opt(keyword("inalloca").or(keyword("swifterror"))))? {
            return Err(unsupported(word, format!("`{word}`")));
        }
        let ty = self.ty()?;
        let (mut count, mut align, mut space) = (None, ty.align, 0);
        while self.more_operands() {
            match word(self.rest) {
                Ok((_, "align")) => align = self.take(preceded(word, alignment))?,
                Ok((_, "addrspace")) => space = self.take(address_space)?,
                _ => count = Some(self.operand(INTEGER)?.0),
            }
        }
        Ok((Operation::Alloca { ty, count, align }, Type::scalar(TypeKind::Pointer(space))))
    }

    fn element_pointer(&mut self) -> Parsed<'s> {
        let ty = self.ty()?;
        self.comma()?;
        let (base, mut result) = self.operand(POINTERS)?;
        let (mut indices, mut inner) = (Vec::new(), &ty);
        while self.more_operands() {
            let at = self.here();
            let (mut index, shape) = self.operand(INTEGERS)?;
            match (result.vector_len(), shape.vector_len()) {
                (None, Some(_)) => result = shape.with_element(result.kind),
                (Some(len), Some(other)) if len != other => {
                    return Err(failure(at, format!("expected a scalar or a vector of {len} elements")));
                }
                _ => {}
            }
            // The first index steps over whole objects.
            if !indices.is_empty() {
                let mut position = 0;
                if let TypeKind::Struct(_) = inner.kind {
                    (index, position) =
                        self.field_index(index).ok_or_else(|| failure(at, "expected an `i32` constant"))?;
                }
                (_, inner) =
                    inner.member(position).ok_or_else(|| failure(at, format!("`{inner}` has no such member")))?;
            }
            indices.push(index);
        }
        Ok((Operation::GetElementPtr { ty, base, indices }, result))
    }

    /// The number that a constant or a splat of one holds, both as a scalar value and plain.
    fn field_index(&mut self, index: ValueId) -> Option<(ValueId, i64)> {
        let bits = |value| if let Constant::Bits(words) = self.constant_at(value)? { Some(words[0]) } else { None };
        let position = match self.constant_at(index)? {
            Constant::Zero => 0,
            Constant::Aggregate(all) => bits(all[0]).filter(|&first| all.iter().all(|&it| bits(it) == Some(first)))?,
            _ => bits(index)?,
        };
        let ty = Type::scalar(TypeKind::Integer(32));
        let is_i32 = *self.scope.values[index].ty.element() == ty;
        is_i32.then(|| (self.scope.constant(&ty, Constant::Bits([position].into_iter().collect())), position as i64))
    }

    fn atomic(&mut self) -> Read<'s, Atomic> {
        self.expect("an atomic ordering, such as `monotonic`", map_opt(Atomic::parse, |atomic| atomic))
    }

    /// What follows the operands of a memory access: `syncscope("agent") acquire, align 4`.
    fn access(&mut self, pointer: ValueId, is_atomic: bool, default_align: u64) -> Read<'s, Access> {
        let atomic = if is_atomic { Some(self.atomic()?) } else { None };
        let align = self.take(opt(preceded((punctuation(','), keyword("align")), alignment)))?;
        Ok(Access { pointer, align: align.unwrap_or(default_align.next_power_of_two()), atomic })
    }

    fn compare_exchange(&mut self) -> Parsed<'s> {
        let (pointer, _) = self.operand(POINTER)?;
        self.comma()?;
        let (expected, ty) = self.operand(COMPARABLE)?;
        self.comma()?;
        let new = self.operand_of(&ty)?;
        let at = self.here();
        let mut access = self.access(pointer, true, ty.size)?;
        // `Atomic` has merged the two orderings.
        let orderings = between(at, self.rest).split([' ', '\t', ',', ')']).filter_map(AtomicOrdering::named);
        let [ordering, failure_ordering] = Vec::from_iter(orderings)[..] else {
            return Err(failure(at, "expected one ordering for success and one for failure"));
        };
        access.atomic = access.atomic.map(|atomic| Atomic { ordering, ..atomic });
        let result = Type::structure(vec![ty, Type::scalar(TypeKind::Integer(1))], false);
        let result = result.ok_or_else(|| failure(at, "this type is too large"))?;
        Ok((Operation::CmpXchg { access, expected, new, failure: failure_ordering }, result))
    }

    fn returned(&mut self) -> Read<'s, Option<ValueId>> {
        let ty = self.result.clone();
        if ty.kind == TypeKind::Void {
            return self.expect("`void`, which the function returns", keyword("void")).map(|_| None);
        }
        self.operand_of(&ty).map(Some)
    }

    fn block_name(&mut self) -> Read<'s, BlockId> {
        let (at, spelling) = (self.here(), self.expect("the name of a block", local)?);
        self.scope.block(at, spelling)
    }

    /// `label %name`
    fn target(&mut self) -> Read<'s, BlockId> {
        self.expect("`label`", keyword("label"))?;
        self.block_name()
    }

    fn branch(&mut self) -> Read<'s, Operation<'s>> {
        if keyword("label")(self.rest).is_ok() {
            return self.target().map(Operation::Br);
        }
        let (condition, _) = self.operand(BOOLEAN)?;
        self.comma()?;
        let if_true = self.target()?;
        self.comma()?;
        Ok(Operation::CondBr { condition, if_true, if_false: self.target()? })
    }

    fn switch(&mut self) -> Read<'s, Operation<'s>> {
        let (value, ty) = self.operand(INTEGER)?;
        self.comma()?;
        let default = self.target()?;
        self.expect("`[`", punctuation('['))?;
        let (mut cases, mut seen) = (Vec::new(), FxHashSet::default());
        while !self.eat(punctuation(']'))? {
            let (at, case) = (self.here(), self.operand_of(&ty)?);
            if !matches!(self.constant_at(case), Some(Constant::Bits(words)) if seen.insert(words.clone())) {
                return Err(failure(at, "expected a number that no earlier case has"));
            }
            self.comma()?;
            cases.push((case, self.target()?));
        }
        Ok(Operation::Switch { value, default, cases })
    }
}

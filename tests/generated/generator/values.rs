//! The values that a program has made so far, and choosing among them.

use super::Generator;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Bank {
    Scalar,
    Vector,
}

/// How many of a register's bits are sure to be defined.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Width {
    /// One for each active thread.
    Mask,
    Half,
    Dword,
    Double,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Kind {
    pub bank: Bank,
    pub width: Width,
}

impl Kind {
    pub fn scalar(width: Width) -> Self {
        Self { bank: Bank::Scalar, width }
    }

    pub fn vector(width: Width) -> Self {
        Self { bank: Bank::Vector, width }
    }
}

#[derive(Clone)]
pub struct Value {
    pub name: String,
    pub kind: Kind,
    /// Certainly the same for all active threads.
    pub is_uniform: bool,
    pub is_used: bool,
}

/// What an operand asks for.
#[derive(Clone, Copy)]
pub struct Wanted {
    pub bank: Option<Bank>,
    pub width: Width,
    pub uniform: bool,
}

impl Wanted {
    pub fn any(width: Width) -> Self {
        Self { bank: None, width, uniform: false }
    }
}

impl Generator<'_> {
    pub(super) fn new_name(&mut self) -> String {
        self.names += 1;
        format!("%{}", self.names)
    }

    pub(super) fn new_value(&mut self, kind: Kind, is_uniform: bool) -> Value {
        Value { name: self.new_name(), kind, is_uniform, is_used: false }
    }

    /// Defines a register that later choices do not see.
    pub(super) fn temporary(&mut self, class: &str, instruction: &str) -> String {
        let name = self.new_name();
        self.emit(&format!("{name}:{class} = {instruction}"));
        name
    }

    /// Favours the newest values, which makes long chains, and often copies one from the other bank.
    pub(super) fn choose(&mut self, wanted: Wanted) -> Value {
        let crosses = wanted.width != Width::Mask && self.choices.one_in(4);
        let fits = |value: &Value| value.kind.width == wanted.width && (value.is_uniform || !wanted.uniform);
        let is_in_bank = |value: &Value| wanted.bank.is_none_or(|bank| bank == value.kind.bank);
        let newest_first = (0..self.values.len()).rev().filter(|&index| fits(&self.values[index]));
        let mut candidates = Vec::from_iter(newest_first.take(64));
        if !crosses && candidates.iter().any(|&index| is_in_bank(&self.values[index])) {
            candidates.retain(|&index| is_in_bank(&self.values[index]));
        }
        let reach = self.choices.pick(&[1, 2, 4, 64]).min(candidates.len());
        let value = &mut self.values[candidates[self.choices.below(reach)]];
        value.is_used = true;
        let value = value.clone();
        match wanted.bank {
            Some(bank) if bank != value.kind.bank => {
                let kind = Kind { bank, ..value.kind };
                Value { name: self.temporary(self.setting.class(kind), &format!("COPY {}", value.name)), kind, ..value }
            }
            _ => value,
        }
    }
}

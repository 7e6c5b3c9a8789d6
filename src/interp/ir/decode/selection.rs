//! Says what instruction a call of an uninterpreted intrinsic must become. `machine::ops::selected` is the other side.

use std::ops::Range;

use super::memory::VOLATILE_POLICY;
use crate::interp::selection::{Channels, Field, Operation, Selection};
use crate::llvm_ir::{Type, TypeKind};
use crate::semantics::low_bits;
use crate::target::Behaviour;

/// In the order of the `dim` field's values.
const DIMENSIONS: [&str; 8] = ["1d", "2d", "3d", "cube", "1darray", "2darray", "2dmsaa", "2darraymsaa"];

pub(super) struct Intrinsic<'a> {
    /// The parts of its name, without `llvm.amdgcn`.
    pub words: Vec<&'a str>,
    /// The type of each operand, and its value if it is an integer constant.
    pub operands: Vec<(&'a Type, Option<u64>)>,
    pub result: &'a Type,
    pub behaviour: &'a Behaviour,
}

impl Intrinsic<'_> {
    pub fn selection(&self) -> Selection {
        match self.words[..] {
            ["image", ref rest @ ..] if let Some(last) = rest.iter().position(|&word| word == "ray") => {
                let operation = Operation::image(&rest[..=last].join("_"));
                self.in_order(operation.with_flag(Field::ShortAddress, self.is_short(3)), &[])
            }
            ["image", ref rest @ ..] if let Some(image) = self.image(rest) => image,
            ["raw" | "struct", ..] if !self.has("atomic") => self.buffer(),
            ["exp", ..] => self.export(),
            ["lds", "param", "load"] => self.attribute(Operation::parameter_load(), 0),
            ["interp", "inreg", ref name @ ..] | ["interp", ref name @ ..] => self.interpolation(&name.join("_")),
            ["ds", "ordered", kind, ..] => self.ordered_count(kind == "swap"),
            ["ds", "gws", ..] => {
                // The number of the resource goes in half of M0.
                let mut selection = self.in_order(self.other(), &[]);
                selection.lanes.last_mut().into_iter().for_each(|lanes| *lanes = 1);
                selection
            }
            ["ds", "bvh", ..] => Selection { ordered: 0b111, ..self.in_order(self.other(), &[]) },
            _ if self.other().reads_clock() => self.in_order(self.other(), &[0]),
            _ => Selection { ordered: 0, ..self.in_order(self.other(), &[]) },
        }
    }

    fn has(&self, word: &str) -> bool {
        self.words.contains(&word)
    }

    fn constant(&self, position: usize) -> Option<u64> {
        self.operands.get(position)?.1
    }

    fn flag(&self, position: usize) -> Option<bool> {
        self.constant(position).map(|value| value != 0)
    }

    /// The position of the operand that is `count` from the end, where the last is 1.
    fn back(&self, count: usize) -> usize {
        self.operands.len().wrapping_sub(count)
    }

    fn is_short(&self, position: usize) -> Option<bool> {
        self.operands.get(position).map(|(ty, _)| has_short_elements(ty))
    }

    /// The type of what a load or a store transfers, without a status.
    fn data(&self) -> &Type {
        match (&self.result.kind, self.operands.first()) {
            (TypeKind::Void, Some((stored, _))) => stored,
            (TypeKind::Struct(fields), _) if !fields.is_empty() => &fields[0].1,
            _ => self.result,
        }
    }

    /// The last operand of an access. The memory legalizer adds bits to that of a volatile one, so it has none here.
    fn cache_policy(&self) -> Option<u64> {
        self.constant(self.back(1)).filter(|policy| policy & VOLATILE_POLICY == 0)
    }

    /// The instruction has all operands in order, but for those at `in_fields`, which `operation` accounts for.
    fn in_order(&self, operation: Operation, in_fields: &[usize]) -> Selection {
        let lanes = (0..self.operands.len()).map(|position| if in_fields.contains(&position) { 0 } else { u64::MAX });
        let operation = operation.with_flag(Field::PlainResult, true);
        Selection { operation, lanes: lanes.collect(), ordered: u64::MAX, channels: None }
    }

    fn other(&self) -> Operation {
        // The suffixes of pointers and of vectors have no counterpart in a mnemonic.
        let is_type = |word: &&&str| word.starts_with(['p', 'v']) && word[1..].starts_with(char::is_numeric);
        let types = self.words.iter().rev().take_while(is_type).count();
        Operation::other(&self.words[..self.words.len() - types].join("_"), self.constant(0))
    }

    /// The operands are the data, a `dmask` unless it is atomic, the address, the descriptor, any sampler with its
    /// `unorm`, the bits of `tfe` and `lwe`, and the cache policy.
    fn image(&self, words: &[&str]) -> Option<Selection> {
        let dimension_of = |word: &&str| DIMENSIONS.iter().position(|dimension| dimension == word);
        let (end, dimension) = words.iter().enumerate().find_map(|(at, word)| Some((at, dimension_of(word)?)))?;
        let (kind, is_atomic) = (words[0], words[0] == "atomic");
        let has_sampler = matches!(kind, "sample" | "gather4" | "getlod");
        let (mask_at, control) = (usize::from(kind == "store"), self.constant(self.back(2))?);
        let mask = match is_atomic {
            true => low_bits((self.data().size as u32 / 4) << u32::from(self.has("cmpswap"))),
            false => self.constant(mask_at)?,
        };
        // Selection changes the mask only of a load with a dword for each channel. A gather has one for each texel.
        let is_short = has_short_elements(self.data());
        let reads_texels = kind == "gather4" || kind == "msaa" && !self.has("x");
        let may_narrow = !(is_atomic || kind == "store" || reads_texels || is_short);
        let gradients_at = 1 + ["o", "b", "c"].into_iter().filter(|word| self.has(word)).count();
        let operation = Operation::image(&words[..end].join("_"))
            .with(Field::Dimension, Some(dimension as u64))
            .with_flag(Field::IsArray, words[end].contains("array") || words[end] == "cube")
            // A load for its status alone is given one channel.
            .with(Field::ChannelMask, Some(mask.max(control.min(1))).filter(|_| !may_narrow))
            .with_flag(Field::Unnormalized, if has_sampler { self.flag(self.back(3)) } else { Some(true) })
            .with_flag(Field::ShortDescriptor, false)
            .with_flag(Field::ShortAddress, self.is_short(self.back(if has_sampler { 6 } else { 4 })))
            .with_flag(Field::ShortGradients, (self.has("d") || self.has("cd")) && self.is_short(gradients_at)?)
            .with_flag(Field::ShortData, is_short)
            .with_flag(Field::Status, control & 1 != 0)
            .with_flag(Field::LodWarning, control & 2 != 0)
            .with_cache_policy(self.cache_policy(), is_atomic, self.behaviour);
        let mut in_fields = vec![self.back(1), self.back(2)];
        in_fields.extend(has_sampler.then(|| self.back(3)).into_iter().chain((!is_atomic).then_some(mask_at)));
        let channels = may_narrow.then_some(Channels { mask: mask as u32, has_status: control != 0 });
        Some(Selection { channels, ..self.in_order(operation, &in_fields) })
    }

    /// The elements of the result for which an image load has no channel.
    pub fn unfilled_elements(&self) -> Range<usize> {
        let is_by_channel = matches!(self.words[..], ["image", "load" | "sample" | "getresinfo" | "getlod", ..]);
        let filled = self.constant(0).filter(|_| is_by_channel && self.result.kind != TypeKind::Void);
        filled.map_or(0..0, |mask| mask.count_ones() as usize..self.data().vector_len().unwrap_or(1) as usize)
    }

    /// The operands are any data, the descriptor, any index, two offsets, any format, and the cache policy.
    fn buffer(&self) -> Selection {
        let format_at = self.has("tbuffer").then(|| self.back(2));
        let swizzle_bit = self.behaviour.cache_policy.swizzle_bit() as u64;
        let operation = Operation::buffer(&self.words.join("_"))
            .with(Field::Format, format_at.and_then(|position| self.constant(position)))
            .with(Field::Width, self.data().kind.bits())
            .with_flag(Field::ShortData, has_short_elements(self.data()))
            .with_flag(Field::Status, matches!(self.result.kind, TypeKind::Struct(_)))
            .with_flag(Field::Index, self.has("struct"))
            .with_flag(Field::Swizzle, self.constant(self.back(1)).map(|policy| policy & swizzle_bit != 0))
            .with_cache_policy(self.cache_policy(), false, self.behaviour);
        self.in_order(operation, &Vec::from_iter(format_at.into_iter().chain([self.back(1)])))
    }

    /// The operands are the target, the enabled channels, the data, `done`, and `vm` or the row.
    fn export(&self) -> Selection {
        let has_row = self.has("row");
        let operation = Operation::export(has_row)
            .with(Field::Target, self.constant(0))
            .with(Field::Enabled, self.constant(1))
            .with_flag(Field::Done, self.flag(self.back(2)))
            .with_flag(Field::ValidMask, if has_row { Some(false) } else { self.flag(self.back(1)) })
            .with_flag(Field::Compressed, self.has("compr"));
        self.in_order(operation, &[0, 1, self.back(2), self.back(1)][..if has_row { 3 } else { 4 }])
    }

    /// For a call that reads LDS, whose operands from `position` on are a channel and an attribute.
    fn attribute(&self, operation: Operation, position: usize) -> Selection {
        let operation = operation.with(Field::Channel, self.constant(position));
        self.in_order(operation.with(Field::Attribute, self.constant(position + 1)), &[position, position + 1])
    }

    fn interpolation(&self, name: &str) -> Selection {
        let (operation, is_short) = (Operation::interpolation(name), self.has("f16"));
        // From GFX11 on, the parameters are in registers. A 16-bit one is the half that the last operand chooses.
        if self.has("inreg") || self.has("rtz") {
            let mut selection = self.in_order(operation, &[3]);
            let half = if self.flag(3) == Some(true) { 0b10 } else { 0b01 };
            let parameters = selection.lanes.iter_mut().take(if self.has("p10") { 3 } else { 1 }).step_by(2);
            parameters.filter(|_| is_short).for_each(|lanes| *lanes = half);
            return selection;
        }
        let channel_at = self.back(3 + usize::from(is_short)).min(self.operands.len());
        let operation = operation
            .with_flag(Field::High, self.flag(self.back(2)).filter(|_| is_short))
            .with(Field::Parameter, self.constant(0).filter(|_| self.has("mov")));
        let mut selection = self.attribute(operation, channel_at);
        for (position, lanes) in selection.lanes.iter_mut().enumerate() {
            let is_field = is_short && position == self.back(2) || self.has("mov") && position == 0;
            *lanes = if is_field { 0 } else { *lanes };
        }
        selection
    }

    /// The operands are the value of M0, the data, three that say how the access is ordered, the counter, `wave_release`
    /// and `wave_done`.
    fn ordered_count(&self, swaps: bool) -> Selection {
        let immediate = || {
            let (counter, [release, done]) = (self.constant(5)?, [self.flag(6)?, self.flag(7)?].map(u64::from));
            let more_dwords = (counter >> 24 & 15).saturating_sub(1);
            Some((counter & 63) << 2 | release << 8 | done << 9 | u64::from(swaps) << 12 | more_dwords << 14)
        };
        self.in_order(Operation::ordered_count(immediate()), &[2, 3, 4, 5, 6, 7])
    }
}

fn has_short_elements(ty: &Type) -> bool {
    ty.element().kind.bits() == Some(16)
}

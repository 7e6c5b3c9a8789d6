//! The keys of a function's YAML document that become typed values: its properties, its frame and its function info.

use std::sync::RwLock;

use rustc_hash::{FxHashMap, FxHashSet};

use super::fields::{Field, check, for_each_entry, read_entries, read_mapping, require_closed, scalar, store};
use super::scope::Fallible;
use super::yaml::Yaml;
use crate::ir::{ArgumentRegister, FloatMode, FrameInfo, FunctionInfo, Header, PreloadedValue, Property, StackObject};
use crate::source::token::failure;
use crate::target::PhysReg;

const DOCUMENT: &[Field<Header>] = &[
    ("legalized", |_, value| check::<bool>(value)),
    ("regBankSelected", |header, value| read_property(header, Property::RegBankSelected, value)),
    ("selected", |header, value| read_property(header, Property::Selected, value)),
    ("tracksRegLiveness", |header, value| read_property(header, Property::TracksLiveness, value)),
    ("noPhis", |header, value| read_property(header, Property::NoPhis, value)),
    ("isSSA", |header, value| read_property(header, Property::IsSsa, value)),
    ("noVRegs", |header, value| read_property(header, Property::NoVRegs, value)),
    ("frameInfo", |header, value| read_mapping(&mut header.frame, value, FRAME_INFO)),
    ("fixedStack", |header, value| read_stack_objects(&mut header.frame, value, true)),
    ("stack", |header, value| read_stack_objects(&mut header.frame, value, false)),
    ("machineFunctionInfo", |header, value| read_mapping(&mut header.info, value, FUNCTION_INFO)),
    // These are listed so that a misspelling or a repetition of one is noticed.
    (CODE_KEYS[0], |_, _| Ok(())),
    (CODE_KEYS[1], |_, _| Ok(())),
    (CODE_KEYS[2], |_, _| Ok(())),
    (CODE_KEYS[3], |_, _| Ok(())),
];

/// The keys whose values the caller reads.
const CODE_KEYS: [&str; 4] = ["name", "registers", "liveins", "body"];

const FRAME_INFO: &[Field<FrameInfo>] = &[
    ("stackSize", |frame, value| store(&mut frame.stack_size, value)),
    ("maxAlignment", |frame, value| store(&mut frame.max_alignment, value)),
    ("hasCalls", |_, value| check::<bool>(value)),
];

const STACK_OBJECT: &[Field<StackObject>] = &[
    ("id", |object, value| store(&mut object.id, value)),
    ("type", read_object_type),
    ("offset", |object, value| scalar(value).map(|offset: i32| object.offset = offset.into())),
    ("local-offset", |object, value| scalar(value).map(|offset: i32| object.local_offset = Some(offset.into()))),
    // An object of variable size stays one, whichever of `type` and `size` comes first.
    ("size", |object, value| scalar(value).map(|size: u32| object.size = object.size.and(Some(size.into())))),
    ("alignment", |object, value| scalar(value).map(|alignment: u32| object.alignment = alignment.max(1).into())),
];

const FUNCTION_INFO: &[Field<FunctionInfo>] = &[
    ("explicitKernArgSize", |info, value| store(&mut info.explicit_kernarg_size, value)),
    ("maxKernArgAlign", |info, value| store(&mut info.max_kernarg_align, value)),
    ("ldsSize", |info, value| store(&mut info.lds_size, value)),
    ("gdsSize", |_, value| check::<u32>(value)),
    ("dynLDSAlign", |info, value| store(&mut info.dynamic_lds_align, value)),
    ("isEntryFunction", |info, value| store(&mut info.is_entry_function, value)),
    ("hasInitWholeWave", |info, value| store(&mut info.has_init_whole_wave, value)),
    ("bytesInStackArgArea", |info, value| store(&mut info.bytes_in_stack_arg_area, value)),
    ("numWaveDispatchSGPRs", |info, value| store(&mut info.dispatch_sgprs, value)),
    ("numWaveDispatchVGPRs", |info, value| store(&mut info.dispatch_vgprs, value)),
    ("psInputAddr", |info, value| store(&mut info.ps_input_addr, value)),
    ("psInputEnable", |info, value| store(&mut info.ps_input_enable, value)),
    ("stackPtrOffsetReg", |_, value| check::<PhysReg>(value)),
    ("frameOffsetReg", |_, value| check::<PhysReg>(value)),
    ("argumentInfo", read_arguments),
    ("mode", |info, value| read_mapping(&mut info.mode, value, MODE)),
    ("highBitsOf32BitAddress", |_, value| check::<u32>(value)),
];

/// An entry of `argumentInfo`. One that is passed on the stack has no register.
#[derive(Default)]
struct Argument {
    reg: Option<PhysReg>,
    mask: Option<u32>,
}

const ARGUMENT: &[Field<Argument>] = &[
    ("reg", |argument, value| store(&mut argument.reg, value)),
    ("mask", |argument, value| store(&mut argument.mask, value)),
    ("offset", |_, value| check::<u32>(value)),
];

const MODE: &[Field<FloatMode>] = &[
    ("ieee", |mode, value| store(&mut mode.ieee, value)),
    ("dx10-clamp", |mode, value| store(&mut mode.dx10_clamp, value)),
    ("fp32-input-denormals", |mode, value| store(&mut mode.f32_input_denormals, value)),
    ("fp32-output-denormals", |mode, value| store(&mut mode.f32_output_denormals, value)),
    ("fp64-fp16-input-denormals", |mode, value| store(&mut mode.f16_f64_input_denormals, value)),
    ("fp64-fp16-output-denormals", |mode, value| store(&mut mode.f16_f64_output_denormals, value)),
];

/// A top-level key of a function's document, with its value.
type Entry<'s> = (&'s str, Yaml<'s>);

/// The headers that a file has had so far. llc prints a hundred lines for each function, and most repeat those of an
/// earlier one.
#[derive(Default)]
pub(super) struct Headers<'s>(RwLock<FxHashMap<Vec<Entry<'s>>, Header>>);

impl<'s> Headers<'s> {
    pub fn parse(&self, entries: &[Entry<'s>]) -> Fallible<'s, Header> {
        let without_code =
            |&(key, value): &Entry<'s>| (key, if CODE_KEYS.contains(&key) { Yaml::new("") } else { value });
        let entries = Vec::from_iter(entries.iter().map(without_code));
        if let Some(header) = self.0.read().expect("no other thread has panicked").get(&entries) {
            return Ok(header.clone());
        }
        let header = parse(&entries)?;
        self.0.write().expect("no other thread has panicked").insert(entries, header.clone());
        Ok(header)
    }
}

fn parse<'s>(entries: &[Entry<'s>]) -> Fallible<'s, Header> {
    let mut header = Header::default();
    read_entries(&mut header, entries.iter().copied().map(Ok), DOCUMENT)?;
    header.frame.objects.sort_by_key(|object| !object.fixed);
    Ok(header)
}

fn read_property<'s>(header: &mut Header, property: Property, value: Yaml<'s>) -> Fallible<'s, ()> {
    scalar(value).map(|value| header.properties.set(property, value))
}

fn read_stack_objects<'s>(frame: &mut FrameInfo, list: Yaml<'s>, fixed: bool) -> Fallible<'s, ()> {
    require_closed(list)?;
    frame.lists_objects |= !fixed;
    let mut ids = FxHashSet::default();
    for item in list.items() {
        let mut object = StackObject { fixed, ..StackObject::default() };
        read_mapping(&mut object, item, STACK_OBJECT)?;
        let id = item.get("id").ok_or_else(|| failure(item.token(), "expected `id:`"))?;
        if !ids.insert(object.id) {
            return Err(failure(id.token(), "a second object with this id"));
        }
        frame.objects.push(object);
    }
    Ok(())
}

fn read_object_type<'s>(object: &mut StackObject, value: Yaml<'s>) -> Fallible<'s, ()> {
    match value.unquoted() {
        "default" => {}
        "spill-slot" => object.is_spill_slot = true,
        "variable-sized" => object.size = None,
        _ => return Err(failure(value.token(), "expected `default`, `spill-slot` or `variable-sized`")),
    }
    Ok(())
}

fn read_arguments<'s>(info: &mut FunctionInfo, mapping: Yaml<'s>) -> Fallible<'s, ()> {
    require_closed(mapping)?;
    let arguments = info.arguments.insert(Vec::new());
    let read = |&value: &PreloadedValue, entry| {
        let mut argument = Argument::default();
        read_mapping(&mut argument, entry, ARGUMENT)?;
        let mask = argument.mask.unwrap_or(u32::MAX);
        arguments.extend(argument.reg.map(|reg| ArgumentRegister { value, reg, mask }));
        Ok(())
    };
    for_each_entry(mapping.entries(), PreloadedValue::ALL, |value| value.key(), read)
}

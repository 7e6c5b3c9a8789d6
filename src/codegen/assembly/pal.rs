//! Prints the note that describes a pipeline to PAL.
//!
//! The front end leaves its own part of the note in the IR, as MessagePack. The back end adds what only it knows:
//! before version 3 as the values of hardware registers, and since then as named fields. A front end that gives a plain
//! list of registers gets such a list back.

use std::collections::BTreeMap;

use rmpv::Value;

use super::listing::Listing;
use super::program::{LDS_GRANULE, PS_INPUT_ADDR, PS_INPUT_ENA, Program, extra_lds_blocks, first_register};
use super::resources::Total;
use super::text::put;
use super::yaml::YamlScalar;
use crate::codegen::abi::{Abi, ShaderStage};
use crate::llvm_ir::{IrModule, unescape};
use crate::source::Diagnostic;
use crate::target::Wave;

/// How deeply the front end's document may nest.
const MAX_DEPTH: usize = 64;

/// The inputs of a pixel shader, in the order of their bits.
const PS_INPUTS: [&str; 16] = [
    ".persp_sample_ena",
    ".persp_center_ena",
    ".persp_centroid_ena",
    ".persp_pull_model_ena",
    ".linear_sample_ena",
    ".linear_center_ena",
    ".linear_centroid_ena",
    ".line_stipple_tex_ena",
    ".pos_x_float_ena",
    ".pos_y_float_ena",
    ".pos_z_float_ena",
    ".pos_w_float_ena",
    ".front_face_ena",
    ".ancillary_ena",
    ".sample_coverage_ena",
    ".pos_fixed_pt_ena",
];

pub(super) fn print(
    out: &mut String,
    module: &IrModule,
    listings: &[Listing],
    totals: &[Total],
) -> Result<(), Diagnostic> {
    let programs = listings.iter().zip(totals).filter_map(|(listing, total)| {
        let program = listing.program.as_ref().filter(|it| !matches!(it.abi, Abi::Default | Abi::WholeWave))?;
        Some((listing.name.as_str(), program, total))
    });
    let packed = module.named_metadata("amdgpu.pal.metadata.msgpack").next().and_then(|node| node.first()?.string());
    if let (None, Some(list)) = (packed, module.named_metadata("amdgpu.pal.metadata").next()) {
        let numbers = Vec::from_iter(list.iter().filter_map(|number| number.integer()).map(|number| number as u32));
        print_list(out, &numbers, programs.map(|(_, program, total)| (program, total)));
        return Ok(());
    }
    let read = |text| rmpv::decode::read_value_with_max_depth(&mut &unescape(text)[..], MAX_DEPTH);
    let malformed = |error| Diagnostic::bad_input(format!("`!amdgpu.pal.metadata.msgpack` is malformed: {error}"));
    let mut document = packed.map_or(Ok(Value::Nil), read).map_err(malformed)?;
    let version = [0, 1].map(|part| document["amdpal.version"][part].as_u64().unwrap_or(0));
    let pipelines = entry(&mut document, "amdpal.pipelines");
    let mut list = pipelines.as_array().filter(|list| !list.is_empty()).cloned().unwrap_or_else(|| vec![Value::Nil]);
    entry_map(entry(&mut list[0], ".registers"));
    for (name, program, total) in programs {
        describe(&mut list[0], version, name, program, total);
    }
    *pipelines = Value::Array(list);

    out.push_str("\t.amdgpu_pal_metadata\n---");
    print_yaml(out, &document, 0);
    put!(out, "...\n\t.end_amdgpu_pal_metadata");
    Ok(())
}

/// The hardware registers of one function, each with the bits to set in it.
fn registers(program: &Program, total: &Total) -> Vec<(u32, u32)> {
    const DISPATCH_INITIATOR: u32 = 0x2e00;
    const PS_IN_CONTROL: u32 = 0xa1b6;
    const SHADER_STAGES_EN: u32 = 0xa2d5;
    let first = first_register(program.stage());
    let mut registers = vec![(first, program.rsrc1(total)), (first + 1, program.rsrc2(total))];
    if program.stage() == ShaderStage::Pixel {
        registers.extend([(PS_INPUT_ENA, program.ps_input_enable), (PS_INPUT_ADDR, program.ps_input_addr)]);
    }
    registers.extend(match program.abi {
        _ if program.target.wave == Wave::W64 => None,
        Abi::Shader(ShaderStage::Compute) => Some((DISPATCH_INITIATOR, 1 << 15)),
        Abi::Shader(ShaderStage::Pixel) => Some((PS_IN_CONTROL, 1 << 15)),
        Abi::Shader(ShaderStage::Hull) => Some((SHADER_STAGES_EN, 1 << 21)),
        Abi::Shader(ShaderStage::Geometry) => Some((SHADER_STAGES_EN, 1 << 22)),
        Abi::Shader(ShaderStage::Vertex) => Some((SHADER_STAGES_EN, 1 << 23)),
        _ => None,
    });
    registers
}

fn print_list<'l>(out: &mut String, given: &[u32], programs: impl Iterator<Item = (&'l Program, &'l Total)>) {
    // Made-up registers, one for each stage from here on, report the resources.
    const USED_VGPRS: u32 = 0x1000_0021;
    const USED_SGPRS: u32 = 0x1000_0028;
    const SCRATCH_SIZE: u32 = 0x1000_0044;
    let mut all = BTreeMap::from_iter(given.chunks_exact(2).map(|pair| (pair[0], pair[1])));
    for (program, total) in programs {
        let scratch = total.resources.scratch_bytes.next_multiple_of(16);
        let used = [(USED_VGPRS, program.vgprs(total)), (USED_SGPRS, program.sgprs(total)), (SCRATCH_SIZE, scratch)];
        let used = used.into_iter().filter(|_| program.abi.is_entry());
        let used = used.map(|(first, value)| (first + program.stage() as u32, value));
        for (register, bits) in registers(program, total).into_iter().chain(used) {
            *all.entry(register).or_default() |= bits;
        }
    }
    let pairs = Vec::from_iter(all.iter().map(|(register, value)| format!("{register:#x},{value:#x}")));
    if !pairs.is_empty() {
        put!(out, "\t.amd_amdgpu_pal_metadata {}", pairs.join(","));
    }
}

/// Adds one function to the `pipeline`.
fn describe(pipeline: &mut Value, version: [u64; 2], name: &str, program: &Program, total: &Total) {
    let used = &total.resources;
    let stage_name = ["ls", "hs", "es", "gs", "vs", "ps", "cs"][program.stage() as usize];
    let stage_key = format!(".{stage_name}");
    let mut stage: Vec<(&str, Value)> = Vec::new();
    let counts = [(".sgpr_count", program.sgprs(total).into()), (".vgpr_count", program.vgprs(total).into())];
    if program.abi.is_entry() {
        stage.extend((version < [3, 6]).then(|| (".entry_point", format!("_amdgpu_{stage_name}_main").into())));
        stage.push((".entry_point_symbol", name.into()));
        stage.push((".scratch_memory_size", used.scratch_bytes.next_multiple_of(16).into()));
        stage.extend(counts);
    } else {
        let function = entry(entry(pipeline, ".shader_functions"), name);
        let stack = [".backend_stack_size", ".stack_frame_size_in_bytes"].map(|key| (key, total.frame_bytes.into()));
        set(function, stack.into_iter().chain([(".lds_size", used.lds_bytes.into())]).chain(counts));
    }

    if version[0] < 3 {
        for (register, bits) in registers(program, total) {
            let value = entry(entry(pipeline, ".registers"), register);
            *value = (value.as_u64().unwrap_or(0) | u64::from(bits)).into();
        }
    } else {
        let earlier_lds = pipeline[".hardware_stages"][stage_key.as_str()][".lds_size"].as_u64().unwrap_or(0);
        stage.extend([
            (".forward_progress", true.into()),
            (".ieee_mode", program.mode.ieee.into()),
            (".lds_size", earlier_lds.max(used.lds_bytes.next_multiple_of(LDS_GRANULE).into()).into()),
            (".mem_ordered", true.into()),
            (".wgp_mode", (!program.target.cu_mode).into()),
        ]);
        if program.abi.is_entry() {
            stage.extend([(".debug_mode", false.into()), (".scratch_en", total.uses_scratch().into())]);
        }
        match program.stage() {
            ShaderStage::Compute => stage.extend([(".excp_en", 0.into()), (".trap_present", false.into())]),
            ShaderStage::Pixel => describe_pixel_inputs(entry(pipeline, ".graphics_registers"), program, total),
            _ => {}
        }
    }
    if !stage.is_empty() {
        set(entry(entry(pipeline, ".hardware_stages"), stage_key), stage);
    }
}

fn describe_pixel_inputs(registers: &mut Value, program: &Program, total: &Total) {
    *entry(registers, ".ps_extra_lds_size") = (extra_lds_blocks(total) * 2 * LDS_GRANULE).into();
    for (key, bits) in [(".spi_ps_input_addr", program.ps_input_addr), (".spi_ps_input_ena", program.ps_input_enable)] {
        set(
            entry(registers, key),
            PS_INPUTS.into_iter().zip(0..).map(|(name, bit)| (name, (bits >> bit & 1 == 1).into())),
        );
    }
}

/// The entries of `value`, which becomes an empty map if it is none.
fn entry_map(value: &mut Value) -> &mut Vec<(Value, Value)> {
    if !value.is_map() {
        *value = Value::Map(Vec::new());
    }
    let Value::Map(entries) = value else { unreachable!("it has just been made a map") };
    entries
}

/// The value of `key` in `map`. A missing one is added as nil.
fn entry(map: &mut Value, key: impl Into<Value>) -> &mut Value {
    let (entries, key) = (entry_map(map), key.into());
    let position = entries.iter().position(|(known, _)| *known == key).unwrap_or_else(|| {
        entries.push((key, Value::Nil));
        entries.len() - 1
    });
    &mut entries[position].1
}

fn set<'k>(map: &mut Value, fields: impl IntoIterator<Item = (&'k str, Value)>) {
    fields.into_iter().for_each(|(key, value)| *entry(map, key) = value);
}

/// Prints `value` after a key or a dash, up to the end of its last line.
fn print_yaml(out: &mut String, value: &Value, indent: usize) {
    match value {
        Value::Map(entries) if !entries.is_empty() => {
            out.push('\n');
            for (key, value) in entries {
                out.extend(std::iter::repeat_n(' ', indent));
                print_scalar(out, key, true);
                out.push(':');
                print_yaml(out, value, indent + 2);
            }
        }
        Value::Array(items) if !items.is_empty() => {
            out.push('\n');
            for item in items {
                out.extend(std::iter::repeat_n(' ', indent).chain(['-']));
                print_yaml(out, item, indent + 2);
            }
        }
        _ => {
            out.push(' ');
            print_scalar(out, value, false);
            out.push('\n');
        }
    }
}

fn print_scalar(out: &mut String, value: &Value, is_key: bool) {
    let is_plain =
        |text: &str| text.starts_with('.') && text.chars().all(|it| it.is_ascii_alphanumeric() || "._".contains(it));
    match value {
        Value::String(text) => match text.as_str().unwrap_or_default() {
            text if is_key && is_plain(text) => out.push_str(text),
            text => text.write(out),
        },
        Value::Integer(number) if number.is_u64() => out.push_str(&format!("{:#x}", number.as_u64().unwrap_or(0))),
        Value::Integer(_) | Value::Boolean(_) | Value::F32(_) | Value::F64(_) => out.push_str(&value.to_string()),
        Value::Map(_) => out.push_str("{}"),
        Value::Array(_) => out.push_str("[]"),
        Value::Nil | Value::Binary(_) | Value::Ext(..) => out.push_str("!nil \"\""),
    }
}

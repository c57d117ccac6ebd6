//! DWARF's names and line tables, for debuggers.

use cranelift_codegen::gimli::write::{
    Address, AttributeValue, DwarfUnit, LineProgram, LineString, Range, RangeList, Sections, Writer,
};
use cranelift_codegen::gimli::{self, Encoding, Format, SectionId};

use super::spelling;
use crate::clif::positions::Position;
use crate::error::{Error, Result, error};

pub(super) struct Described<'a> {
    pub symbol: &'a str,
    pub start: Address,
    pub length: u64,
    pub lines: &'a [(u32, Option<Position>)],
}

/// DWARF has no room for an empty name, or for a zero in one.
fn string(text: &str) -> Vec<u8> {
    if text.is_empty() { "?".into() } else { text.replace('\0', "?").into() }
}

fn known_lines<'a>(
    function: &Described<'a>,
) -> impl Iterator<Item = (u32, &'a Position)> + use<'a> {
    let lines = function.lines.iter().filter_map(|(offset, it)| Some((*offset, it.as_ref()?)));
    lines.filter(|(_, (_, line))| *line != 0)
}

/// The sections of one unit that holds all these functions. Each starts as a copy of `empty`.
pub(super) fn debug_sections<W: Writer + Clone>(
    functions: &[Described],
    empty: W,
) -> Result<Vec<(SectionId, W)>> {
    let encoding = Encoding { address_size: 8, format: Format::Dwarf32, version: 4 };
    let first = functions.iter().flat_map(known_lines).next();
    let name = string(first.map_or("<generated>", |(_, (file, _))| file));
    let [directory, file] = [string("."), name.clone()].map(LineString::String);
    let mut program = LineProgram::new(encoding, Default::default(), directory, None, file, None);
    let mut dwarf = DwarfUnit::new(encoding);
    let (unit, mut ranges) = (&mut dwarf.unit, Vec::new());
    for function in functions.iter().filter(|function| function.length > 0) {
        let Described { symbol, start, length, .. } = *function;
        ranges.push(Range::StartLength { begin: start, length });
        let entry = unit.add(unit.root(), gimli::DW_TAG_subprogram);
        let entry = unit.get_mut(entry);
        entry.set(gimli::DW_AT_name, AttributeValue::String(string(&spelling::procedure(symbol))));
        entry.set(gimli::DW_AT_external, AttributeValue::Flag(true));
        entry.set(gimli::DW_AT_low_pc, AttributeValue::Address(start));
        entry.set(gimli::DW_AT_high_pc, AttributeValue::Udata(length));

        // The prologue has no position of its own, and takes the first.
        let Some((_, first)) = known_lines(function).next() else { continue };
        program.begin_sequence(Some(start));
        for (offset, (file, line)) in [(0, first)].into_iter().chain(known_lines(function)) {
            let file = LineString::String(string(file));
            let file = program.add_file(file, program.default_directory(), None);
            let row = program.row();
            (row.address_offset, row.file, row.line) = (offset.into(), file, (*line).into());
            program.generate_row();
        }
        program.end_sequence(length);
    }
    unit.line_program = program;
    let ranges = unit.ranges.add(RangeList(ranges));
    let root = unit.get_mut(unit.root());
    root.set(gimli::DW_AT_name, AttributeValue::String(name));
    root.set(gimli::DW_AT_language, AttributeValue::Language(gimli::DW_LANG_Fortran08));
    root.set(gimli::DW_AT_low_pc, AttributeValue::Address(Address::Constant(0)));
    root.set(gimli::DW_AT_ranges, AttributeValue::RangeListRef(ranges));

    let (mut sections, mut written) = (Sections::new(empty), Vec::new());
    dwarf.write(&mut sections).map_err(|cause| error!(Module, "cannot write DWARF: {cause}"))?;
    sections.for_each(|id, section| {
        written.extend((section.len() > 0).then(|| (id, section.clone())));
        Ok::<_, Error>(())
    })?;
    Ok(written)
}

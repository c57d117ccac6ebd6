//! The stores that we emit for each target, against descriptors that clang lays out from
//! `ISO_Fortran_binding.h`; and how little a constant chain costs.

use std::fs;

use fortlift::cranelift_codegen::ir::{Function, InstructionData, Opcode, Value, types};
use fortlift::{
    Attribute, Bounds, Category, Codegen, Element, ElementType, MAX_RANK, Subscript, Target,
};

use super::chain::intrinsic_types;
use super::function;
use crate::support::*;

pub fn register(suite: &mut Suite) {
    tests!(suite, [CLANG, CFI_HEADER]: nine_targets_agree_with_the_header);
    tests!(suite, []: a_constant_chain_is_one_address_and_stores);
}

const TRIPLES: [&str; 9] = [
    "x86_64-unknown-linux-gnu",
    "x86_64-pc-windows-msvc",
    "aarch64-unknown-linux-gnu",
    "aarch64-apple-darwin",
    "aarch64-pc-windows-msvc",
    "riscv64-unknown-linux-gnu",
    "s390x-unknown-linux-gnu",
    "i686-unknown-linux-gnu",
    "powerpc64le-unknown-linux-gnu",
];

/// The header's name for a type's code.
pub fn type_macro(ty: ElementType) -> String {
    let (kind, bits) = (ty.kind(), 8 * u32::from(ty.kind()));
    let real = match kind {
        2 => "half_float",
        3 => "bfloat",
        4 => "float",
        8 => "double",
        10 => "extended_double",
        _ => "float128",
    };
    let name = match ty.category() {
        Category::Integer => format!("int{bits}_t"),
        Category::Unsigned => format!("uint{bits}_t"),
        Category::Logical if kind == 1 => "Bool".into(),
        Category::Logical => format!("int_least{bits}_t"),
        Category::Real => real.into(),
        Category::Complex => format!("{real}_Complex"),
        Category::Character if kind == 1 => "char".into(),
        _ => format!("char{bits}_t"),
    };
    format!("CFI_type_{name}")
}

fn constant(function: &Function, value: Value) -> Option<i64> {
    match function.dfg.insts[function.dfg.value_def(value).inst()?] {
        InstructionData::UnaryImm { imm, .. } => Some(imm.bits()),
        _ => None,
    }
}

fn instructions(function: &Function) -> impl Iterator<Item = &InstructionData> {
    let all = function.layout.blocks().flat_map(|block| function.layout.block_insts(block));
    all.map(|instruction| &function.dfg.insts[instruction])
}

/// The memory that a function's stores of constants leave. They must cover it with no gap.
fn image(function: &Function, target: &Target) -> Vec<u8> {
    let mut image = Vec::new();
    for instruction in instructions(function) {
        if let InstructionData::Store { args: [value, _], offset, .. } = *instruction {
            let size = function.dfg.value_type(value).bytes() as usize;
            let mut bytes =
                constant(function, value).expect("a constant").to_le_bytes()[..size].to_vec();
            if target.is_big_endian() {
                bytes.reverse();
            }
            assert_eq!(i64::from(offset), image.len() as i64);
            image.extend(bytes);
        }
    }
    image
}

fn nine_targets_agree_with_the_header() -> Outcome {
    const BASE: i32 = 0x1122_3344;
    let attributes = [
        (Attribute::Other, "other"),
        (Attribute::Pointer, "pointer"),
        (Attribute::Allocatable, "allocatable"),
    ];
    for triple in TRIPLES {
        let codegen = Codegen::for_target(triple.parse()?);
        let has_x87 = triple.starts_with("x86_64") || triple.starts_with("i686");
        let (mut source, mut images) = (String::new(), Vec::new());
        for (number, ty) in intrinsic_types().filter(|ty| has_x87 || ty.kind() != 10).enumerate() {
            let (rank, (attribute, name)) = (number % (MAX_RANK + 1), attributes[number % 3]);
            let is_character = ty.category() == Category::Character;
            let element = if is_character { Element::character(ty, 3) } else { ty.into() };
            let function =
                function(&codegen, &[codegen.target().pointer_type()], &[], |f, out| {
                    let (base, shape) =
                        (f.value(BASE)?, (0..rank as i32).map(|it| Bounds::with_extent(-it, 2)));
                    let view = f.embox(base, element, shape)?;
                    f.store_at(&view, attribute, out[0]).map(|_| Vec::new())
                })?;
            let image = image(&function, codegen.target());
            assert_eq!(image.len() as u32, codegen.descriptor_size(ty, Some(rank))?);

            let parts =
                if is_character { 3 } else { 1 + u8::from(ty.category() == Category::Complex) };
            let size = match ty.kind() {
                3 => format!("{parts} * sizeof(short)"),
                10 if triple.contains("linux") => format!("{parts} * sizeof(long double)"),
                10 => format!("{parts} * 16"),
                kind => format!("{parts} * {kind}"),
            };
            let dimension =
                |it| format!("{{.lower_bound = -{it}, .extent = 2, .sm = {size} << {it}}},");
            source += &format!(
                "CFI_CDESC_T({rank}) d{number} = {{.base_addr = (void *){BASE}, .elem_len = {size}, \
                 .version = CFI_VERSION, .rank = {rank}, .type = {}, .attribute = CFI_attribute_{name}, \
                 .dim = {{{}}}}};\n_Static_assert(sizeof d{number} == {}, \"\");\n",
                type_macro(ty),
                (0..rank).map(dimension).collect::<String>(),
                image.len(),
            );
            images.push((ty, image));
        }
        let directory = tempfile::tempdir()?;
        fs::write(directory.path().join("case.c"), source)?;
        let options =
            ["-target", triple, "-include", CFI_HEADER.path, "-c", "case.c", "-o", "case.o"];
        output(CLANG.command().current_dir(&directory).args(options))?;
        let object = fs::read(directory.path().join("case.o"))?;
        for (ty, image) in images {
            assert!(
                object.windows(image.len()).any(|it| it == image),
                "{ty} on {triple}: {image:?}"
            );
        }
    }
    Ok(())
}

/// The IR is counted as emitted, which is what `opt_level=none` compiles.
fn a_constant_chain_is_one_address_and_stores() -> Outcome {
    for checks in [false, true] {
        let codegen = Codegen::for_target(Target::host()?).with_checks(checks);
        let function = function(&codegen, &[types::I64; 2], &[], |f, arguments| {
            let (minus_two, seven) = (f.value(-2)?, f.value(7)?);
            let shape = [Bounds::new(minus_two, seven), Bounds::new(0, 5), 4.into()];
            let a = f.embox(arguments[0], Element::derived(64, None), shape)?;
            let a = f.section(&a, [Subscript::triplet(7, -2, -3), Subscript::ALL, 2.into()])?;
            let a = f.component(&a, 8, ElementType::COMPLEX8)?;
            let a = f.rebound(&a, [10, -10])?;
            let a = f.section(&a, [11.into(), Subscript::triplet(-10, -5, 1)])?;
            let a = f.imaginary_part(&a)?;
            let a = f.remap(&a, [Bounds::new(0, 1), Bounds::new(5, 7)])?;
            f.store_at(&a, Attribute::Pointer, arguments[1]).map(|_| Vec::new())
        })?;
        let opcodes = instructions(&function).map(InstructionData::opcode);
        let work: Vec<_> = opcodes.filter(|opcode| *opcode != Opcode::Iconst).collect();
        // The base, the element's length, the whole header, and three words for each dimension.
        let expected =
            [&[Opcode::Iadd][..], &[Opcode::Store; 3 + 3 * 2], &[Opcode::Return]].concat();
        match checks {
            false => assert_eq!(work, expected, "{function}"),
            // Only the test for a null base is left to run time.
            true => {
                assert!(work.ends_with(&expected), "{function}");
                assert_eq!(work.iter().filter(|it| **it == Opcode::Brif).count(), 1, "{function}");
            }
        }
    }
    Ok(())
}

//! C reads our descriptors on other machines: from compiled code under qemu, and for 32 bits,
//! where Cranelift has no back end, from its interpreter.

use std::fs;

use cranelift_interpreter::interpreter::{Interpreter, InterpreterState};
use cranelift_interpreter::{environment::FunctionStore, step::ControlFlow};
use fastrand::Rng;
use fortlift::abi::{CType::Pointer, Prototype};
use fortlift::cranelift_codegen::data_value::DataValue;
use fortlift::cranelift_codegen::ir::{InstBuilder, StackSlotData, StackSlotKind, Value, types};
use fortlift::{Attribute, Codegen, Descriptor, Emitter, Intent, Result, host::Object};

use super::chain::{Chain, Class, chains};
use super::emit::{Numbers, ROOM, Walk};
use super::header::type_macro;
use super::model::{self, Case};
use super::{DATA, Place, function, scalars};
use crate::support::*;

pub fn register(suite: &mut Suite) {
    Place::register(suite, module_path!(), "c_reads_descriptors", c_reads_descriptors);
    Place::register(suite, module_path!(), "copies_and_reports", copies_and_reports);
    tests!(suite, [I386.gcc, I386.qemu, CFI_HEADER]: c_reads_32_bit_descriptors);
}

const BASE: i32 = 1 << 30;
const TYPE_INFO: [i64; 3] = [1001, 1002, 1003];

/// Chains, each with its cases. Only x86 has kind 10, and its size there varies.
fn samples(seed: u64) -> impl Iterator<Item = (Chain, Vec<Case>)> {
    let mut rng = Rng::with_seed(seed);
    chains(seed, 64, |ty| ty.kind() != 10).into_iter().map(move |chain| {
        let cases = (0..6).map(|_| model::case(&chain, &mut rng)).collect();
        (chain, cases)
    })
}

/// Stores the chain's last pointer at `out`: directly, or for odd `number`s as an assumed rank.
fn last_pointer(f: &mut Emitter, chain: &Chain, number: usize, values: [Value; 3]) -> Result<()> {
    let [base, numbers, out] = values;
    let view =
        Walk::new(f, Numbers::Memory(numbers)).with_type_info(TYPE_INFO).chain(chain, base)?;
    if number.is_multiple_of(2) {
        return f.store_at(&view, Attribute::Pointer, out).map(drop);
    }
    let stored = f.store(&view, Attribute::Pointer)?;
    f.copy_descriptor(&Descriptor::assumed_rank(stored.address(), stored.element()), out).map(drop)
}

/// The C that shows `descriptor`, and the line that it must print.
fn show(descriptor: &str, chain: &Chain, Case { last, .. }: &Case) -> (String, String) {
    let pointer = chain.steps.last().expect("a step").pointer;
    let mut words = vec![last.element_size.to_string()];
    words.extend(last.bounds.iter().map(|bounds| format!("{bounds:?}")));
    words.extend(match pointer.ty.intrinsic() {
        None => Some(format!("[{}, 0]", TYPE_INFO[pointer.ty.number()])),
        Some(_) => (pointer.class == Class::Star).then(|| "[0, 0]".into()),
    });
    words.extend(last.offsets.iter().map(i64::to_string));
    let ty = pointer.ty.intrinsic().map_or("CFI_type_struct".into(), type_macro);
    (format!("show({descriptor}, {BASE}, {ty});\n"), words.join(" "))
}

fn list<T: ToString>(items: &[T]) -> String {
    items.iter().map(|item| item.to_string() + ",").collect::<String>() + "0"
}

fn program(body: &str) -> String {
    format!("{}int main(void) {{\nsize_t out[{ROOM}];\n{body}}}\n", include_str!("read.c"))
}

fn compare(printed: &str, expected: &[String]) {
    assert_eq!(printed.lines().count(), expected.len());
    printed.lines().zip(expected).for_each(|(line, expected)| assert_eq!(line, expected));
}

fn c_reads_descriptors(place: Place) -> Outcome {
    let mut object = Object::new(&place.target()?)?.configure(|it| it.with_checks(true));
    let (mut body, mut expected) = (String::new(), Vec::new());
    for (number, (chain, cases)) in samples(6).enumerate() {
        let name = format!("chain{number}");
        object.define(&name, &Prototype::new([Pointer, Pointer, Pointer]), |f, arguments| {
            last_pointer(f, &chain, number, scalars(arguments)).map(|()| None)
        })?;
        body += &format!("void {name}(size_t, long *, void *);\n");
        for case in &cases {
            let (call, line) = show("out", &chain, case);
            body += &format!("{name}({BASE}, (long[]){{{}}}, out);\n{call}", list(&case.numbers));
            expected.push(line);
        }
    }
    compare(&place.run(object, &program(&body))?, &expected);
    Ok(())
}

fn c_reads_32_bit_descriptors() -> Outcome {
    let codegen = Codegen::for_target(I386.triple.parse()?);
    let (mut body, mut expected) = (String::new(), Vec::new());
    for (number, (chain, cases)) in samples(7).enumerate() {
        let count = cases[0].numbers.len();
        // Numbers go in as arguments, and the descriptor's words come out as results.
        let results = [types::I32; ROOM / 4];
        let function = function(&codegen, &vec![types::I64; count], &results, |f, arguments| {
            let [numbers, out] = [8 * count + 8, ROOM].map(|size| {
                let slot = StackSlotData::new(StackSlotKind::ExplicitSlot, size as u32, 3);
                let slot = f.builder().create_sized_stack_slot(slot);
                f.ins().stack_addr(types::I32, slot, 0)
            });
            for (at, argument) in (0..).zip(arguments) {
                f.ins().store(DATA, *argument, numbers, 8 * at);
            }
            let base = f.value(BASE)?;
            last_pointer(f, &chain, number, [base, numbers, out])?;
            let load = |at| f.ins().load(types::I32, DATA, out, 4 * at as i32);
            Ok((0..results.len()).map(load).collect())
        })?;
        for case in &cases {
            let arguments: Vec<_> = case.numbers.iter().copied().map(DataValue::I64).collect();
            let state =
                InterpreterState::default().with_function_store(FunctionStore::from(&function));
            let outcome =
                Interpreter::new(state).call_by_name(&function.name.to_string(), &arguments)?;
            let ControlFlow::Return(words) = outcome else { panic!("{chain:?}: {outcome:?}") };
            let (call, line) = show(&format!("((int[]){{{}}})", list(&words)), &chain, case);
            body += &call;
            expected.push(line);
        }
    }
    let directory = tempfile::tempdir()?;
    fs::write(directory.path().join("main.c"), program(&body))?;
    output(I386.gcc.command().current_dir(&directory).args([
        "-include",
        CFI_HEADER.path,
        "main.c",
    ]))?;
    compare(&output(&mut I386.command(&directory.path().join("a.out")))?, &expected);
    Ok(())
}

/// A descriptor that C made, copied in and out. Then one of the wrong rank.
fn copies_and_reports(place: Place) -> Outcome {
    let mut object = Object::new(&place.target()?)?.configure(|it| it.with_checks(true));
    object.define("pass", &Prototype::new([Pointer]), |f, arguments| {
        let [address] = scalars(arguments);
        let view = f.at("pass.f90", 9).load(&Descriptor::new(
            address,
            fortlift::ElementType::INTEGER4,
            2,
        ))?;
        let packed = f.copy_in(&view, Intent::InOut)?;
        let plan = f.codegen().plan(&Prototype::new([Pointer]))?;
        f.call("callee", &plan, &[packed.data().into()])?;
        f.copy_out(packed).map(|()| None)
    })?;
    let printed = place.run(object, include_str!("pass.c"))?;
    let report =
        "fatal Fortran runtime error(pass.f90:9): a descriptor has rank 1 where rank 2 is expected";
    assert_eq!(printed, format!("8 10 0 2 / 100 1 102 3 4 5 6 7 108 9 110 11 \n{report}\n"));
    Ok(())
}

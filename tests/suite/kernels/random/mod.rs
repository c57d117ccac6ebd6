//! Random kernels against the interpreter: at each width between guard pages, and on other machines.

mod encodings;
mod generate;
mod trial;

use std::{fs, process::Command};

use fastrand::Rng;
use fortlift::abi::{CType, Prototype};
use fortlift::host::{Jit, Object, guard};
use fortlift::internals::{self, CELL, Kernel, RESULT_CELLS};
use fortlift::{CValue, Emitter, Target};

use super::memory::{Fenced, Place};
use super::widths;
use crate::support::{AARCH64, GCC, Machine, Outcome, RISCV64, S390X, Suite, output, seeds};
use trial::Trial;

pub fn register(suite: &mut Suite) {
    for (bits, count) in [(512, 250), (256, 250), (128, 86), (0, 43)] {
        let has_it = widths().contains(&bits);
        suite.add_if(
            has_it,
            "the processor lacks that width",
            module_path!(),
            &format!("at_{bits}_bits"),
            &[],
            move || on_the_host(bits, count),
        );
    }
    let has_avx2 = widths().contains(&256);
    suite.add_if(
        has_avx2,
        "the processor lacks AVX2",
        module_path!(),
        "in_an_object_for_avx2",
        &[GCC],
        || in_an_object(None, &[("x86-64-v3", "true")], 1000),
    );
    tests!(suite, [AARCH64.gcc, AARCH64.qemu]: aarch64);
    tests!(suite, [RISCV64.gcc, RISCV64.qemu]: riscv64);
    tests!(suite, [S390X.gcc, S390X.qemu]: s390x);
    encodings::register(suite);
}

fn aarch64() -> Outcome {
    in_an_object(Some(AARCH64), &[], 2000)
}

fn riscv64() -> Outcome {
    in_an_object(Some(RISCV64), &[], 3000)
}

fn s390x() -> Outcome {
    in_an_object(Some(S390X), &[], 4000)
}

fn calling(
    kernel: &Kernel,
) -> impl Fn(&mut Emitter, &[CValue]) -> fortlift::Result<Option<CValue>> {
    |f, given| internals::call(f, kernel, given[0].scalar()?).map(|()| None)
}

/// Short ones, and over many kernels every one to 300.
fn lengths(seed: u64) -> impl Iterator<Item = i64> {
    [0, 1, seed % 9, seed % 37].into_iter().chain((seed % 43..=300).step_by(43)).map(|it| it as i64)
}

fn on_the_host(bits: u32, count: u64) -> Outcome {
    let mut jit = Jit::new()?.configure(|codegen| codegen.with_vector_bits(bits));
    let (mut rooms, big_endian) =
        (Vec::from_iter((0..32).map(|_| Fenced::new())), cfg!(target_endian = "big"));
    let fuses = jit.module().isa().has_native_fma();
    for seed in seeds(0..count)? {
        let rng = &mut Rng::with_seed(seed);
        let kernel = generate::kernel(rng, fuses);
        let id =
            jit.define(&format!("f{seed}"), &Prototype::new([CType::Pointer]), calling(&kernel));
        let function = jit.function::<fn(*mut u8)>(
            id.map_err(|error| format!("seed {seed}: {error}\n{kernel}"))?,
        )?;
        // The last is long enough for stores to be aligned first.
        for length in
            lengths(seed).chain((kernel.inner + kernel.outer == 1 && seed % 4 == 0).then_some(2100))
        {
            let trial = Trial::new(&kernel, length, rng);
            let memory = trial.memory(big_endian);
            let placed =
                Vec::from_iter(trial.rooms.iter().zip(&mut rooms).map(|(room, fenced)| {
                    let place = [
                        Place::After(0),
                        Place::AtEnd,
                        Place::AtEnd,
                        Place::After(rng.usize(..64)),
                    ][rng.usize(..4)];
                    fenced.put(&memory[room.bytes.clone()], place)
                }));
            let moved = trial
                .rooms
                .iter()
                .zip(&placed)
                .map(|(room, it)| it.as_ptr() as i64 - room.bytes.start as i64);
            let mut block = trial.block(&kernel, &Vec::from_iter(moved), big_endian);
            // SAFETY: the block describes the rooms.
            let outcome = unsafe { guard(|| function.call(block.as_mut_ptr())) };
            let outcome =
                outcome.map_err(|failure| format!("{failure}\n{kernel}\n{:?}", trial.bindings));
            outcome
                .and_then(|()| trial.check(&kernel, &block, &placed.concat(), big_endian))
                .map_err(|it| format!("seed {seed}: {it}"))?;
        }
    }
    Ok(())
}

/// A record has a function's number, the sizes of its block and its memory, the cell of the first
/// base, and a bit for each base that is an address. The block and the memory follow.
const DRIVER: &str = r#"
#include <stdio.h>
static long long record[5];
static _Alignas(16) long long data[1 << 20];
int main(void) {
    FILE *cases = fopen("cases", "rb"), *results = fopen("results", "wb");
    while (fread(record, sizeof record, 1, cases) == 1 && fread(data, record[1] + record[2], 1, cases) == 1) {
        for (int operand = 0; operand < 63; operand++)
            if (record[4] >> operand & 1) data[2 * (record[3] + operand)] += (long long)data + record[1];
        functions[record[0]](data);
        fwrite(data, record[1] + record[2], 1, results);
    }
    return fclose(results);
}
"#;

fn in_an_object(machine: Option<Machine>, flags: &[(&str, &str)], first_seed: u64) -> Outcome {
    let target = machine.map_or_else(Target::host, |machine| machine.triple.parse())?;
    let (mut object, big_endian) = (Object::with_flags(&target, flags)?, target.is_big_endian());
    let (mut names, mut records, mut cases) = (Vec::new(), Vec::new(), Vec::new());
    for (number, seed) in seeds(first_seed..first_seed + 80)?.enumerate() {
        let rng = &mut Rng::with_seed(seed);
        let kernel = generate::kernel(rng, true);
        names.push(format!("f{number}"));
        let defined =
            object.define(&names[number], &Prototype::new([CType::Pointer]), calling(&kernel));
        defined.map_err(|error| format!("seed {seed}: {error}\n{kernel}"))?;
        for length in lengths(seed).step_by(2) {
            let trial = Trial::new(&kernel, length, rng);
            let (block, memory) =
                (trial.block(&kernel, &[0; 32], big_endian), trial.memory(big_endian));
            let addresses = trial
                .room_of
                .iter()
                .rev()
                .fold(0, |bits, room| bits << 1 | usize::from(room.is_some()));
            let first_base = RESULT_CELLS + kernel.scalars.len() + trial.bindings.extents.len();
            for word in [number, block.len(), memory.len(), first_base, addresses] {
                records.extend(if big_endian { word.to_be_bytes() } else { word.to_le_bytes() });
            }
            records.extend(block.iter().chain(&memory));
            cases.push((seed, kernel.clone(), trial, block.len(), memory.len()));
        }
    }
    const { assert!(CELL == 16, "the driver takes a cell for two words") };

    let directory = tempfile::tempdir()?;
    let (path, names) = (|name: &str| directory.path().join(name), names.join(", "));
    fs::write(path("kernels.o"), object.finish()?)?;
    fs::write(
        path("main.c"),
        format!("typedef void F(void *);\nF {names};\nF *functions[] = {{{names}}};{DRIVER}"),
    )?;
    fs::write(path("cases"), records)?;
    let mut link = machine.map_or(GCC, |machine| machine.gcc).command();
    output(link.current_dir(path("")).args(["main.c", "kernels.o", "-lm", "-o", "main"]))?;
    output(
        machine
            .map_or(Command::new(path("main")), |it| it.command(&path("main")))
            .current_dir(path("")),
    )?;

    let results = fs::read(path("results"))?;
    let mut rest = &results[..];
    for (seed, kernel, trial, block, memory) in cases {
        let [block, memory] = [block, memory].map(|length| rest.split_off(..length).unwrap());
        trial
            .check(&kernel, block, memory, big_endian)
            .map_err(|fault| format!("seed {seed}: {fault}"))?;
    }
    Ok(())
}

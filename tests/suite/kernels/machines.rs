//! Kernels in object files, for the oldest processor of each machine, against the reference.

use std::{fs, process::Command};

use fastrand::Rng;
use fortlift::host::Object;
use fortlift::{Route, Target};

use super::case::{Case, size};
use super::reference::{check, expected};
use super::spec::Spec;
use crate::support::{AARCH64, GCC, Machine, Outcome, RISCV64, S390X, Suite, output};

pub fn register(suite: &mut Suite) {
    tests!(suite, [GCC]: host_without_extensions);
    tests!(suite, [AARCH64.gcc, AARCH64.qemu]: aarch64);
    tests!(suite, [RISCV64.gcc, RISCV64.qemu]: riscv64);
    tests!(suite, [S390X.gcc, S390X.qemu]: s390x);
}

fn host_without_extensions() -> Outcome {
    every_kernel(None, 10)
}

fn aarch64() -> Outcome {
    every_kernel(Some(AARCH64), 11)
}

fn riscv64() -> Outcome {
    every_kernel(Some(RISCV64), 12)
}

fn s390x() -> Outcome {
    every_kernel(Some(S390X), 13)
}

/// Each record is a function's number, the sizes of its input and result, and the input.
const DRIVER: &str = r#"
#include <stdio.h>
static long long record[3], input[1 << 17], result[1 << 17];
int main(void) {
    FILE *cases = fopen("cases", "rb"), *results = fopen("results", "wb");
    while (fread(record, sizeof record, 1, cases) == 1 && fread(input, record[1], 1, cases) == 1) {
        functions[record[0]](input, result);
        fwrite(result, record[2], 1, results);
    }
    return fclose(results);
}
"#;

fn every_kernel(machine: Option<Machine>, seed: u64) -> Outcome {
    let target = machine.map_or_else(Target::host, |machine| machine.triple.parse())?;
    let (rng, big_endian) = (&mut Rng::with_seed(seed), target.is_big_endian());
    let mut objects =
        [Object::new(&target)?, Object::with_flags(&target, &[("opt_level", "none")])?];
    let varied: Vec<_> = Spec::all().map(|spec| spec.varied(rng)).collect();
    let specs: Vec<_> = Spec::all().chain(varied).collect();
    let (mut records, mut cases) = (Vec::new(), Vec::new());
    for (number, spec) in specs.iter().enumerate() {
        let body =
            |f: &mut fortlift::Emitter, arguments: &[_]| spec.emit(f, arguments, Route::Kernel);
        (objects[usize::from(rng.u8(..3) == 0)].define(
            &format!("f{number}"),
            &Spec::prototype(),
            body,
        ))
        .map_err(|error| format!("{spec:?}: {error}"))?;
        for _ in 0..12 {
            let case = Case::varied(spec, rng);
            let (input, expected) = (input(&case, big_endian, rng), expected(spec, &case));
            let sizes = [number, input.len(), expected.len() * size(spec.result_type())];
            records
                .extend(words(&sizes.map(|word| word as i64), big_endian).into_iter().chain(input));
            cases.push((spec, case, expected, sizes[2]));
        }
    }

    let directory = tempfile::tempdir()?;
    let path = |name: &str| directory.path().join(name);
    for (name, object) in ["speed.o", "none.o"].into_iter().zip(objects) {
        fs::write(path(name), object.finish()?)?;
    }
    let names = (0..specs.len()).map(|number| format!("f{number}")).collect::<Vec<_>>().join(", ");
    let table =
        format!("typedef void F(void *, void *);\nF {names};\nF *functions[] = {{{names}}};");
    fs::write(path("main.c"), table + DRIVER)?;
    fs::write(path("cases"), records)?;
    let mut link = machine.map_or(GCC, |machine| machine.gcc).command();
    output(link.current_dir(path("")).args(["main.c", "speed.o", "none.o", "-o", "main"]))?;
    let mut program =
        machine.map_or(Command::new(path("main")), |machine| machine.command(&path("main")));
    output(program.current_dir(path("")))?;

    let (results, mut start) = (fs::read(path("results"))?, 0);
    for (spec, case, expected, length) in cases {
        check(spec, &expected, &results[start..][..length], big_endian)
            .map_err(|fault| format!("{fault}\n{spec:?}\n{case:?}"))?;
        start += length;
    }
    Ok(())
}

fn words(words: &[i64], big_endian: bool) -> Vec<u8> {
    words
        .iter()
        .flat_map(|word| if big_endian { word.to_be_bytes() } else { word.to_le_bytes() })
        .collect()
}

/// The header, then each operand at any alignment.
fn input(case: &Case, big_endian: bool, rng: &mut Rng) -> Vec<u8> {
    let mut bytes = words(&case.header([0; 3]), big_endian);
    let offsets = case.operands.each_ref().map(|array| {
        let (image, first) = array.image(big_endian);
        bytes.resize(bytes.len() + rng.usize(..16), 0x7e);
        bytes.extend(&image);
        (bytes.len() - image.len() + first) as isize
    });
    let header = words(&case.header(offsets), big_endian);
    bytes[..header.len()].copy_from_slice(&header);
    bytes
}

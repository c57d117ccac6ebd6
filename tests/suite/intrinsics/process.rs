//! What intrinsics need of the process and the JIT, and operands that no Flang here can declare.

use std::{ffi::c_void, fs};

use fortlift::abi::{CType, Prototype};
use fortlift::host::Jit;
use fortlift::{Category, Dimension, ElementType as E, ErrorKind, Route};

use crate::support::{jit::*, *};

pub fn register(suite: &mut Suite) {
    tests!(suite, [GCC, RUNTIME]:
        results_are_freed_by_the_allocator_of_the_process,
        unsigned_by_quadruple_precision,
        a_copy_that_overflows_is_reported,
        a_reduction_that_overflows_is_reported,
    );
    tests!(suite, [GCC, RUNTIME, RUNTIME_19]: a_jit_has_one_release);
}

/// Like jemalloc's or a sanitizer's, its blocks are not the C library's.
const ALLOCATOR: &str = r#"
#include <stddef.h>
#include <string.h>
void *__libc_malloc(size_t), __libc_free(void *);
void *malloc(size_t size) {
  size_t *block = size >> 62 ? 0 : __libc_malloc(size + 32);
  if (!block) return 0;
  block[2] = size, block[3] = 0;
  return block + 4;
}
void free(void *memory) {
  /* Aligned blocks are the C library's, whose header is never 0. */
  if (memory) __libc_free(((size_t *)memory)[-1] ? memory : (size_t *)memory - 4);
}
void *calloc(size_t count, size_t size) {
  void *memory = malloc(count * size);
  return memory ? memset(memory, 0, count * size) : 0;
}
void *realloc(void *old, size_t size) {
  void *memory = malloc(size);
  size_t held = old ? ((size_t *)old)[-2] : 0;
  if (memory && old) memcpy(memory, old, held < size ? held : size), free(old);
  return memory;
}
"#;

fn results_are_freed_by_the_allocator_of_the_process() -> Outcome {
    let mut jit = jit_on(22)?;
    let name = "intrinsics::process::results_are_freed_by_the_allocator_of_the_process";
    if let Some(mut child) = in_child(name)? {
        let directory = tempfile::tempdir()?;
        fs::write(directory.path().join("a.c"), ALLOCATOR)?;
        output(GCC.command().current_dir(&directory).args(["-shared", "-fPIC", "a.c", "-oa.so"]))?;
        let printed = output(child.env("LD_PRELOAD", directory.path().join("a.so")))?;
        assert!(printed.contains("1 passed"), "{printed}");
        return Ok(());
    }
    let id = jit.define("total", &Prototype::new([]).returning(CType::I32), |f, _| {
        let copies = f.spread(7, 1, 6).emit()?;
        let total = f.sum(&copies).emit()?;
        f.free(copies).map(|()| Some(total.into()))
    })?;
    // SAFETY: it touches only its own memory.
    assert_eq!(unsafe { jit.function::<fn() -> i32>(id)?.call() }, 42);
    Ok(())
}

/// Flang 22 has no kind 16 and Flang 19 no unsigned types, so gcc computes the products.
const QUADRUPLE: &str = r#"
#include <string.h>
/* Matrices of 2 by 2, with the top bit of each unsigned element set. */
void operands(unsigned char *whole, __float128 *reals, int kind) {
  for (int i = 0; i < 4 * kind; i++) whole[i] = i % kind == kind - 1 ? 0xf0 + i / kind : 0;
  for (int i = 0; i < 8; i++) reals[i] = i + 1 + 0x1p-80Q;
}
int is_product(__float128 *result, unsigned char *whole, __float128 *reals, int kind, int parts,
               int whole_first) {
  for (int at = 0; at < 4 * parts; at++) {
    int part = at % parts, i = at / parts % 2, j = at / parts / 2;
    __float128 sum = 0;
    for (int k = 0; k < 2; k++) {
      unsigned __int128 number = 0;
      memcpy(&number, whole + kind * (whole_first ? i + 2 * k : k + 2 * j), kind);
      sum += number * reals[parts * (whole_first ? k + 2 * j : i + 2 * k) + part];
    }
    if (sum != result[at]) return 0;
  }
  return 1;
}
"#;

fn unsigned_by_quadruple_precision() -> Outcome {
    use CType::{I32, Pointer};
    let mut jit = jit_on(22)?.with_library(&library(GCC, "case.c", QUADRUPLE)?);
    let entries = "operands(ptr, ptr, i32)\nis_product(ptr, ptr, ptr, i32, i32, i32) -> i32";
    let table = fortlift::table::Table::parse(entries)?;
    jit = jit.configure(|codegen| codegen.with_table(table));
    for kind in [1, 2, 4, 8, 16] {
        for (ty, parts, first) in
            [(E::REAL16, 1, 1), (E::REAL16, 1, 0), (E::COMPLEX16, 2, 1), (E::COMPLEX16, 2, 0)]
        {
            let name = format!("{kind} {ty} {first}");
            let id =
                jit.define(&name, &Prototype::new([Pointer, Pointer]).returning(I32), |f, at| {
                    let whole =
                        f.embox(at[0].scalar()?, E::new(Category::Unsigned, kind)?, [2, 2])?;
                    let reals = f.embox(at[1].scalar()?, ty, [2, 2])?;
                    let (x, y, kind) = ((&whole).into(), (&reals).into(), i32::from(kind).into());
                    f.call_runtime("operands", [x, y, kind])?;
                    let [a, b] = if first == 1 { [&whole, &reals] } else { [&reals, &whole] };
                    let product = f.matmul(a, b).emit()?;
                    let arguments = [(&product).into(), x, y, kind, parts.into(), first.into()];
                    let verdict = f.call_runtime("is_product", arguments)?;
                    f.free(product).map(|()| verdict)
                })?;
            let check = jit.function::<fn(*mut u128, *mut u128) -> i32>(id)?;
            let (mut whole, mut reals) = ([0; 4], [0; 8]);
            // SAFETY: both have room for the widest matrix.
            assert_eq!(unsafe { check.call(whole.as_mut_ptr(), reals.as_mut_ptr()) }, 1, "{name}");
        }
    }
    Ok(())
}

/// The wider copy of a row of 2^60 elements, all at one address, would wrap to no bytes.
fn a_copy_that_overflows_is_reported() -> Outcome {
    let mut jit = jit_on(22)?;
    let id = jit.define("product", &Prototype::new([CType::Pointer, CType::I64]), |f, given| {
        let (data, n) = (given[0].scalar()?, given[1].scalar()?.into());
        let along = |extent| Dimension { lower_bound: 1.into(), extent, stride: 0.into() };
        let row = f.embox_strided(data, E::INTEGER1, &[along(n)])?;
        let column = f.embox_strided(data, E::INTEGER16, &[along(n), along(1.into())])?;
        let product = f.matmul(&row, &column).route(Route::Runtime).emit()?;
        f.free(product).map(|()| None)
    })?;
    let product = jit.function::<fn(*const c_void, i64)>(id)?;
    // SAFETY: every element is this one.
    let outcome = unsafe { product.try_call(std::ptr::from_ref(&1_i128).cast(), 1 << 60) };
    assert!(outcome.unwrap_err().message().contains("no memory for a result"));
    Ok(())
}

/// The runtime would allocate 2^64 bytes as none, and write past them.
fn a_reduction_that_overflows_is_reported() -> Outcome {
    let mut jit = jit_on(22)?;
    let id = jit.define("sums", &Prototype::new([CType::Pointer, CType::I64]), |f, given| {
        let n = given[1].scalar()?;
        let empty = f.embox(given[0].scalar()?, E::REAL8, fortlift::shape![0, n, n, 2])?;
        let sums = f.sum(&empty).dim(1).emit()?;
        f.free(sums).map(|()| None)
    })?;
    let sums = jit.function::<fn(*const f64, i64)>(id)?;
    // SAFETY: the array has no elements.
    let [small, vast] = [3, 1 << 30].map(|n| unsafe { sums.try_call(&0.0, n) });
    assert_eq!(small, Ok(()));
    assert!(vast.unwrap_err().message().contains("SUM: the size of the result overflows"));
    Ok(())
}

fn a_jit_has_one_release() -> Outcome {
    let (older, newer) = (runtime(19)?, runtime(22)?);
    for mut jit in [
        Jit::new()?.with_runtime(&newer).with_runtime(&older),
        Jit::new()?.with_runtime(&newer).configure(|codegen| codegen.with_runtime(&older)),
    ] {
        let error = jit.define("nothing", &Prototype::new([]), |_, _| Ok(None)).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::RuntimeVersion, "{error}");
    }
    Ok(())
}

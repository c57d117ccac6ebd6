//! The value of an assignment is read before the variable changes, wherever it lies.

use std::fs;

use fortlift::abi::{CType, Prototype, StructType};
use fortlift::cranelift_codegen::ir::InstBuilder;
use fortlift::host::{Jit, Object};
use fortlift::procedure::{Activation, Compiler::Flang, Dummy, Interface, Type};
use fortlift::table::Runtime;
use fortlift::{CValue, Dimension, Element, ElementType as E, Emitter, Result};

use crate::support::{jit::jit_on, *};

pub fn register(suite: &mut Suite) {
    tests!(suite, []: a_struct_result);
    tests!(suite, [GCC, RUNTIME, RUNTIME_19]: records_characters_and_numbers);
    for (release, flang, archive) in [(22, FLANG, RUNTIME), (19, FLANG_19, RUNTIME_19)] {
        let name = format!("allocatable_components_on_{release}");
        let test = move || allocatable_components(release, flang);
        suite.add(module_path!(), &name, &[flang, archive, VALGRIND], test);
    }
}

/// On x86-64, the place for a large result is a first argument.
fn a_struct_result() -> Outcome {
    let mut jit = Jit::new()?;
    for size in [17, 48, 128, 129] {
        let record = StructType::new([(CType::U8, size as u32)])?;
        let prototype = Prototype::new([CType::Pointer]).returning(CType::from(record));
        let id = jit.define(&format!("get{size}"), &prototype, |_, arguments| {
            Ok(Some(CValue::Memory(arguments[0].scalar()?)))
        })?;
        type Get = extern "C" fn(*mut u8, *const u8);
        // SAFETY: as above.
        let get = unsafe { std::mem::transmute::<*const u8, Get>(jit.address(id)?) };
        for (to, from) in [(1, 0), (4, 0), (12, 0), (0, 4)] {
            let mut bytes: Vec<u8> = (0..200).collect();
            let mut expected = bytes.clone();
            expected.copy_within(from..from + size, to);
            let start = bytes.as_mut_ptr();
            get(start.wrapping_add(to), start.wrapping_add(from));
            assert_eq!(bytes, expected, "{size} bytes from {from} to {to}");
        }
    }
    Ok(())
}

fn records_characters_and_numbers() -> Outcome {
    let (mut random, mut jits) = (fastrand::Rng::with_seed(1), [jit_on(22)?, jit_on(19)?]);
    for case in 0..300 {
        let text = |length: usize| (Element::character(E::CHARACTER1, length), length);
        let size = random.usize(1..20);
        let elements = match random.u8(0..3) {
            0 => [text(size), text(random.usize(1..20))],
            1 => [(Element::derived(size, None), size); 2],
            _ => [(E::COMPLEX8.into(), 16); 2],
        };
        let (count, rank) = (random.i64(1..4), random.usize(0..2));
        let ranks = [rank, random.usize(0..=rank)];
        let places = elements.map(|(_, size)| {
            (random.i64(110..140), size as i64 * [1, 1, 2, -1][random.usize(0..4)])
        });
        let jit = &mut jits[case % 2];
        let id =
            jit.define(&format!("f{case}"), &Prototype::new([CType::Pointer]), |f, given| {
                let [to, from] = [0, 1].map(|side| {
                    let (offset, stride) = places[side];
                    let base = f.ins().iadd_imm_u(given[0].scalar()?, offset);
                    let line = [Dimension {
                        lower_bound: 1.into(),
                        extent: count.into(),
                        stride: stride.into(),
                    }];
                    f.embox_strided(base, elements[side].0, &line[..ranks[side]])
                });
                f.assign(&to?, &from?).map(|()| None)
            })?;
        let mut bytes: Vec<u8> = (0..=255).collect();
        let mut expected = bytes.clone();
        for position in 0..if rank == 0 { 1 } else { count } {
            let [to, from] = [0, 1].map(|side| {
                let start =
                    (places[side].0 + position * ranks[side] as i64 * places[side].1) as usize;
                start..start + elements[side].1
            });
            let value = bytes[from].iter().copied().chain(std::iter::repeat(b' '));
            expected[to].iter_mut().zip(value).for_each(|(byte, new)| *byte = new);
        }
        // SAFETY: both objects lie within the bytes.
        unsafe { jit.function::<fn(*mut u8) -> ()>(id)?.try_call(bytes.as_mut_ptr()) }?;
        assert_eq!(bytes, expected, "{elements:?} at {places:?}, ranks {ranks:?}");
    }
    Ok(())
}

const TREES: &str = "
module trees
  type tree
    integer :: label = 0
    integer, allocatable :: leaves(:)
    type(tree), allocatable :: branches(:)
  end type
  type, extends(tree) :: oak
    integer :: acorns = 0
  end type
contains
  subroutine grow(t, label)
    class(tree) :: t
    t%label = label
    t%leaves = [label, label]
    allocate(t%branches(2))
    do i = 1, 2
      t%branches(i)%label = 10 * label + i
      t%branches(i)%leaves = [100 * label + i]
    end do
  end subroutine
  subroutine prune(t, row)
    type(tree), value :: t, row(2)
    t%leaves(1) = 0
    row(2)%leaves = [0, 0, 0]
  end subroutine
end module
program main
  use trees
  interface
    subroutine statements(a, in_a, b, in_b, c, in_c, d, e)
      import
      type(tree), target :: a, in_a, in_b(:), c(:), in_c
      type(tree), allocatable, target :: b(:)
      class(tree) :: d, e(:)
    end subroutine
  end interface
  type(tree), save, target :: a, c(3)
  type(tree), allocatable, save, target :: b(:)
  type(oak), save :: d, e(2)
  allocate(b(2))
  call grow(a, 1); call grow(b(1), 2); call grow(c(1), 3); call grow(c(2), 4)
  call grow(d, 5); call grow(e(1), 6); call grow(e(2), 7)
  call statements(a, a%branches(2), b, b(1)%branches, c, c(1)%branches(1), d, e)
  print '(*(i0, :, 1x))', a%label, a%leaves, (b(i)%label, b(i)%leaves, i = 1, 2), &
    (c(i)%label, c(i)%leaves, i = 1, 3), d%leaves, e(2)%leaves
end program
";

fn allocatable_components(release: u32, flang: Tool) -> Outcome {
    // A label, and two descriptors of rank 1, of which the second has an addendum.
    let tree = Type::derived(StructType::new([(CType::I64, 1 + 6 + 8)])?);
    let dummy = |name| Dummy::new(name, tree.clone().polymorphic());
    let described = |name| Dummy::new(name, E::DERIVED);
    let dummies = [
        Dummy::new("a", tree.clone()),
        Dummy::new("in_a", tree.clone()),
        described("b").allocatable(1),
        described("in_b").assumed_shape(1),
        described("c").assumed_shape(1),
        Dummy::new("in_c", tree.clone()),
        dummy("d"),
        dummy("e").assumed_shape(1),
    ];
    let interface =
        dummies.into_iter().fold(Interface::external(Flang, "statements"), Interface::dummy);
    let prune = Interface::module(Flang, "trees", "prune")
        .dummy(Dummy::new("t", tree.clone()).value())
        .dummy(Dummy::new("row", tree.clone()).explicit_shape([2]).value());
    let statements = |f: &mut Emitter, dummies: &Activation| -> Result<()> {
        let c = dummies.view("c")?;
        let element = Element::derived(c.element_size(), Some(f.value(c.type_info())?));
        let [a, in_a, in_c] =
            ["a", "in_a", "in_c"].map(|name| f.narrow(dummies.view(name)?, element));
        f.assign(&a?, &in_a?)?;
        f.assign(dummies.descriptor("b")?, dummies.view("in_b")?)?;
        f.assign(c, &in_c?)?;
        // The parent part of an extended type is copied with its components.
        f.call_procedure(&prune, &[dummies.actual("d")?, dummies.actual("e")?]).map(drop)
    };
    let runtime = Runtime::new(release)?;
    let mut object =
        Object::new(&"x86_64-unknown-linux-gnu".parse()?)?.configure(|it| it.with_runtime(runtime));
    object.define_procedure(&interface, |f, dummies| statements(f, dummies).map(|()| None))?;
    let directory = tempfile::tempdir()?;
    fs::write(directory.path().join("ours.o"), object.finish()?)?;
    fs::write(directory.path().join("main.f90"), TREES)?;
    output(flang.command().current_dir(&directory).args(["main.f90", "ours.o"]))?;
    let options = ["-q", "--error-exitcode=9", "--leak-check=full", "./a.out"];
    let printed = output(VALGRIND.command().current_dir(&directory).args(options))?;
    assert_eq!(printed.trim(), "12 102 21 201 22 202 31 301 31 301 31 301 5 5 7 7");
    Ok(())
}

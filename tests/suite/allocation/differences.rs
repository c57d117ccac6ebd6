//! Where Flang 22 is no oracle, so that the standard's answer is spelt out.

use fortlift::abi::{CType, Prototype};
use fortlift::{Attribute::Allocatable, Descriptor, Element, ElementType};

use super::state::type_info;
use crate::support::{jit::*, *};

pub fn register(suite: &mut Suite) {
    tests!(suite, []: a_source_of_another_shape_allocates_nothing);
    tests!(suite, [FLANG, GCC, RUNTIME]: a_type_survives_flangs_move_alloc, a_list_drops_its_head);
}

fn a_source_of_another_shape_allocates_nothing() -> Outcome {
    let mut jit = jit_on(None)?;
    let prototype = Prototype::new([CType::Pointer, CType::I64]).returning(CType::I8);
    let id = jit.define("allocate", &prototype, |f, x| {
        let text = x[0].scalar()?;
        let errmsg = f.embox_scalar(text, Element::character(ElementType::CHARACTER1, 16))?;
        let source = f.embox(text, ElementType::INTEGER1, [x[1].scalar()?])?;
        let a = f.declare(ElementType::INTEGER1, 1, Allocatable)?;
        f.allocate(&a).shape([3]).source(&source).emit_with_stat(Some(&errmsg))?;
        Ok(Some(f.is_allocated(&a)?.into()))
    })?;
    let mut errmsg = [b'-'; 17];
    // SAFETY: it takes 16 characters.
    let allocated =
        unsafe { jit.function::<fn(*mut u8, i64) -> i8>(id)?.call(errmsg.as_mut_ptr(), 2) };
    assert_eq!((allocated, &errmsg), (0, b"Invalid extent  -"));
    Ok(())
}

const MODULE: &str = "
module m
  type node
    type(node), allocatable :: next
    integer :: id = 0
  end type
contains
  subroutine move_integer(u)
    class(*), allocatable :: u
    integer, allocatable :: i
    i = 1
    call move_alloc(i, u)
  end
  subroutine build(list)
    type(node), allocatable :: list
    allocate(list)
    allocate(list%next)
    allocate(list%next%next)
    list%next%next%id = 33
  end
  integer function second(x)
    class(*) :: x
    second = -1
    select type (x)
    type is (node)
      second = x%next%id
    end select
  end
end";

/// Runs `body` on a list of three nodes, and gives the second's number in the object that it names.
fn second_of(
    body: impl FnOnce(&mut fortlift::Emitter, Descriptor) -> fortlift::Result<Descriptor>,
) -> Outcome<i32> {
    let mut jit = jit_on(22)?.with_library(&flang_library(MODULE)?);
    let id = jit.define("run", &Prototype::new([]).returning(CType::I32), |f, _| {
        let node = Element::derived(48, Some(type_info(f, "node")?));
        let list = f.declare(node, 0, Allocatable)?;
        call(f, "build", &list, None)?;
        let object = body(f, list)?;
        call(f, "second", &object, Some(CType::I32))
    })?;
    // SAFETY: it takes nothing.
    Ok(unsafe { jit.function::<fn() -> i32>(id)?.try_call() }?)
}

fn call(
    f: &mut fortlift::Emitter,
    name: &str,
    object: &Descriptor,
    result: Option<CType>,
) -> fortlift::Result<Option<fortlift::CValue>> {
    let plan = f.codegen().plan(&Prototype::new([CType::Pointer]).returning(result))?;
    f.call(format!("_QMmP{name}").as_str(), &plan, &[object.address().into()])
}

/// `list%next`.
fn next(f: &mut fortlift::Emitter, list: &Descriptor) -> fortlift::Result<Descriptor> {
    let head = f.header_of(list)?.base;
    Ok(Descriptor::new(head, list.element(), 0).with_attribute(Allocatable))
}

fn a_type_survives_flangs_move_alloc() -> Outcome {
    let second = second_of(|f, list| {
        let u = f.declare(ElementType::UNLIMITED, 0, Allocatable)?;
        call(f, "move_integer", &u, None)?;
        let tail = next(f, &list)?;
        let tail = f.load(&tail)?;
        f.assign(u, &tail).map(|()| u)
    })?;
    assert_eq!(second, 33);
    Ok(())
}

fn a_list_drops_its_head() -> Outcome {
    let second = second_of(|f, list| {
        let tail = next(f, &list)?;
        f.move_alloc(&tail, &list).emit().map(|()| list)
    })?;
    assert_eq!(second, 33);
    Ok(())
}

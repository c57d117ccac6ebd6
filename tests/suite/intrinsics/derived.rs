//! Derived types with Flang's type information: what results own, and `READ` and `WRITE`.

use std::{fs, path::Path};

use fortlift::abi::{CType, StructType};
use fortlift::host::Object;
use fortlift::procedure::{Activation, Compiler::Flang, Dummy, FunctionResult, Interface, Type};
use fortlift::table::Runtime;
use fortlift::{Actual, ElementType, Emitter, Intent, Result, Temporary};

use super::harness::{ON_19, ON_22, Toolchain};
use crate::support::*;

pub fn register(suite: &mut Suite) {
    for toolchain in [ON_22, ON_19] {
        let name = format!("match_flang_{}_and_leak_nothing", toolchain.release);
        let tools = [toolchain.flang, toolchain.archive, VALGRIND];
        suite.add(module_path!(), &name, &tools, move || compare(toolchain));
    }
}

const STATEMENTS: &str = "
subroutine statements(v, m, p, c)
  use things
  type(bag) :: v(:), m(:, :)
  type(point) :: p(:)
  type(money) :: c(:)
  character(20) :: line = '7 8 1.25 xyz T'
  call show(reshape(v, [2, 2], pad=v))
  call show(spread(v, 1, 2))
  call show(spread(v(2), 1, 2))
  call show(pack(v, .true.))
  call show(pack(v, .false.))
  call show(transpose(m))
  call show(cshift(v, 1))
  call show(eoshift(v, 1, v(2)))
  call show(unpack(v, [.true., .true.], v(2)))
  ! Flang's TRANSFER(v, v) frees the components of v.
  call show(v)
  call spoil(v(2))
  call show(one())
  call show(any_number())
  ! Flang also finalizes the copy that it would pass.
  block
    type(bag) :: kept(2)
    kept(1)%items = [7]
    kept(2)%items = [8]
    call show(kept)
  end block
  write(*, *) p, c
  write(*, '(2i3, f6.2, a4, l2, dt)') p(1), c(2)
  read(line, *) p(2)
  write(*, *) p(2)
end subroutine
";

fn statements(f: &mut Emitter, dummies: &Activation) -> Result<()> {
    let [v, m, p, c] = ["v", "m", "p", "c"].map(|name| dummies.view(name));
    let (v, m, p, c) = (v?, m?, p?, c?);
    let in_module = |name: &str| Interface::module(Flang, "things", name);
    let show = |f: &mut Emitter, result: Temporary| {
        let (bags, rank) = (Dummy::new("b", ElementType::DERIVED), result.rank());
        let bags = if rank == 0 { bags } else { bags.assumed_shape(rank) };
        let printer = in_module(&format!("show{rank}")).dummy(bags.intent(Intent::In));
        f.call_procedure(&printer, &[(&result).into()])?;
        f.free(result)
    };
    let (second, both) = (f.section(v, [2])?, f.spread(true, 1, 2).emit()?);
    let results = [
        f.reshape(v, [2, 2]).pad(v).emit()?,
        f.spread(v, 1, 2).emit()?,
        f.spread(&second, 1, 2).emit()?,
        f.pack(v, true).emit()?,
        f.pack(v, false).emit()?,
        f.transpose(m).emit()?,
        f.cshift(v, 1).emit()?,
        f.eoshift(v, 1).boundary(&second).emit()?,
        f.unpack(v, &both, &second).emit()?,
        f.transfer(v, v).emit()?,
    ];
    results.into_iter().try_for_each(|result| show(f, result))?;
    f.free(both)?;

    // The component is a descriptor of rank 1.
    let fields = StructType::new([(CType::I64, 6)])?;
    let by_value = Dummy::new("b", Type::derived(fields.clone())).value();
    f.call_procedure(&in_module("spoil").dummy(by_value), &[(&second).into()])?;
    let bag = Type::described(fields.clone(), f.value(v.type_info())?);
    for function in [
        in_module("one").returning(bag.clone()),
        in_module("any_number").returning(FunctionResult::allocatable(Type::derived(fields), 1)),
        in_module("several").returning(FunctionResult::array(bag, [2])),
    ] {
        let result = f.call_procedure(&function, &[])?.temporary()?;
        show(f, result)?;
    }

    let (first, last, price) = (f.section(p, [1])?, f.section(p, [2])?, f.section(c, [2])?);
    f.write_to(Actual::Absent).item(p).item(c).emit()?;
    f.write_to(6).format("(2i3, f6.2, a4, l2, dt)").item(&first).item(&price).emit()?;
    f.read_from("7 8 1.25 xyz T").item(&last).emit()?;
    f.write_to(6).item(&last).emit()
}

fn compare(toolchain: Toolchain) -> Outcome {
    let directory = tempfile::tempdir()?;
    let path = |name| directory.path().join(name);
    let interface = [("v", 1), ("m", 2), ("p", 1), ("c", 1)]
        .into_iter()
        .fold(Interface::external(Flang, "statements"), |it, (name, rank)| {
            it.dummy(Dummy::new(name, ElementType::DERIVED).assumed_shape(rank))
        });
    let release = Runtime::new(toolchain.release)?;
    let mut object =
        Object::new(&toolchain.triple.parse()?)?.configure(|it| it.with_runtime(release));
    object.define_procedure(&interface, |f, dummies| statements(f, dummies).map(|()| None))?;
    fs::write(path("ours.o"), object.finish()?)?;
    fs::write(path("main.f90"), include_str!("derived.f90"))?;
    fs::write(path("theirs.f90"), STATEMENTS)?;

    let flang = |arguments: &[&str]| {
        output(toolchain.flang.command().current_dir(&directory).arg("-O0").args(arguments))
    };
    flang(&["-c", "main.f90"])?;
    flang(&["main.o", "theirs.f90", "-o", "theirs"])?;
    flang(&["main.o", "ours.o", "-o", "ours"])?;
    let expected = output(&mut std::process::Command::new(path("theirs")))?;
    assert_eq!(under_valgrind(&path("ours"))?, expected);
    assert!(expected.contains("$19.99") && expected.contains("xyz"), "{expected}");
    Ok(())
}

fn under_valgrind(program: &Path) -> Outcome<String> {
    output(VALGRIND.command().args(["-q", "--error-exitcode=9", "--leak-check=full"]).arg(program))
}

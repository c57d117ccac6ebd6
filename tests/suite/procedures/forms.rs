//! The interfaces of the procedures in `forms.f90` and `flang_forms.f90`.

use fortlift::abi::{CType, StructType};
use fortlift::procedure::{Compiler, Dummy, Extent, FunctionResult, Interface, Type};
use fortlift::{ElementType as E, Intent};

pub struct Form {
    pub module: &'static str,
    pub name: &'static str,
    pub dummies: Vec<(&'static str, Dummy)>,
    result: Option<FunctionResult>,
}

impl Form {
    /// The interface of a procedure like this one, under another name.
    pub fn interface(&self, compiler: Compiler, name: &str) -> Interface {
        let bare = match self.name.starts_with("c_") {
            true => Interface::bind_c(compiler, name),
            false => Interface::module(compiler, self.module, name),
        };
        let all = self.dummies.iter().fold(bare, |all, (_, dummy)| all.dummy(dummy.clone()));
        self.result.iter().fold(all, |all, result| all.returning(result.clone()))
    }
}

/// `name(dummy: type, attribute(..), ...; ...) -> result`.
macro_rules! forms {
    ($module:literal: $(
        $name:ident($($dummy:ident: $ty:expr $(, $method:ident($($with:expr)?))*);*) $(-> $result:expr)?,
    )*) => {
        vec![$(Form {
            module: $module,
            name: stringify!($name),
            dummies: vec![$(
                (stringify!($dummy), Dummy::new(stringify!($dummy), $ty)$(.$method($($with)?))*)
            ),*],
            result: None$(.or(Some($result.into())))?,
        }),*]
    };
}

pub fn derived<const N: usize>(fields: [(CType, u32); N]) -> Type {
    Type::derived(StructType::new(fields).unwrap())
}

pub fn pair() -> Type {
    derived([(CType::I32, 1), (CType::F64, 1)])
}

fn wide() -> Type {
    derived([(CType::F64, 5)])
}

pub fn text(length: impl Into<Extent>) -> Type {
    Type::character(E::CHARACTER1, length)
}

pub fn unary(compiler: Compiler, name: &str) -> Interface {
    Interface::external(compiler, name)
        .dummy(Dummy::new("x", E::REAL8).intent(Intent::In))
        .returning(E::REAL8)
}

pub fn needs_gfortran_12(name: &str) -> bool {
    name.ends_with("_rank") || ["assumed_type", "c_descriptors"].contains(&name)
}

pub fn named(name: &str) -> Form {
    common().into_iter().chain(flang_only()).find(|form| form.name == name).unwrap()
}

pub fn common() -> Vec<Form> {
    use Intent::{In, InOut, Out};
    let mut forms = forms! { "forms":
        by_reference(
            i: E::INTEGER2, intent(In); x: E::REAL4, intent(InOut); z: E::COMPLEX8, intent(Out);
            l: E::LOGICAL4; t: pair()
        ),
        numbers_by_value(
            b: E::INTEGER1, value(); h: E::INTEGER16, value(); x: E::REAL4, value();
            e: E::REAL10, value(); w: E::COMPLEX4, value(); z: E::COMPLEX8, value();
            l: E::LOGICAL1, value(); address: E::INTEGER8, value()
        ),
        spilled(
            a: E::COMPLEX8, value(); b: E::COMPLEX8, value(); c: E::COMPLEX8, value();
            x: E::REAL8, value(); d: E::COMPLEX8, value(); y: E::REAL8, value()
        ) -> E::REAL8,
        copies_by_value(
            c: text(1), value(); t: pair(), value(); word: text(4), value(); w: wide(), value()
        ),
        optionals(
            v: E::INTEGER4, value(), optional(); z: E::COMPLEX8, value(), optional();
            i: E::INTEGER4, optional(); s: E::CHARACTER1, optional();
            a: E::REAL8, assumed_shape(1), optional();
            b: E::INTEGER4, explicit_shape([2]), optional(); q: E::REAL8, pointer(1), optional();
            text: E::CHARACTER1, allocatable(0), optional()
        ) -> E::INTEGER4,
        strings(
            a: E::CHARACTER1, intent(In); n: E::INTEGER4, intent(In); b: text("n"), intent(Out);
            empty: E::CHARACTER1, intent(In); list: E::CHARACTER1, assumed_size(), intent(In);
            table: E::CHARACTER1, assumed_shape(1); u: E::CHARACTER4, intent(In)
        ),
        sequences(
            m: E::INTEGER4, intent(In); n: E::INTEGER4, intent(In);
            a: E::INTEGER4, explicit_shape(["m", "n"]);
            b: E::INTEGER4, explicit_shape(["m"]), assumed_size()
        ),
        assumed_shape(
            a: E::INTEGER4, assumed_shape(2); packed: E::REAL8, assumed_shape(1), contiguous();
            nothing: E::REAL4, assumed_shape(2); pairs: pair(), assumed_shape(1);
            l: E::LOGICAL1, assumed_shape(1); z: E::COMPLEX4, assumed_shape(1)
        ),
        assumed_rank(
            a: E::REAL8, assumed_rank(); packed: E::REAL8, assumed_rank(), contiguous(), optional()
        ) -> E::INTEGER4,
        assumed_size_rank(a: E::INTEGER4, assumed_rank()) -> E::INTEGER4,
        assumed_type(first: Type::ASSUMED, assumed_size(); all_of: Type::ASSUMED, assumed_rank()),
        pointers(
            a: E::REAL8, pointer(1); i: E::INTEGER4, pointer(0); s: E::CHARACTER1, pointer(0);
            cleared: E::REAL8, pointer(2); seen: E::REAL8, pointer(1), intent(In)
        ),
        allocatables(
            grown: E::INTEGER4, allocatable(1); fresh: E::REAL8, allocatable(2), intent(Out);
            dropped: E::INTEGER4, allocatable(1); x: E::REAL4, allocatable(0);
            names: E::CHARACTER1, allocatable(1); t: pair(), allocatable(0)
        ),
        c_values(
            i: E::INTEGER2, value(); c: text(1), value(); t: pair(), value();
            text: text(1), assumed_size(); l: E::LOGICAL1, value()
        ) -> pair(),
        c_descriptors(
            a: E::INTEGER4, assumed_shape(2); s: E::CHARACTER1, intent(In);
            any: E::REAL8, assumed_rank(); q: E::REAL8, pointer(1);
            fresh: E::INTEGER4, allocatable(1), intent(Out);
            missing: E::REAL4, assumed_shape(1), optional()
        ),
        c_assumed_size_rank(a: E::INTEGER4, assumed_rank()) -> E::INTEGER4,
        c_character() -> text(1),
        logical_result(i: E::INTEGER4, intent(In)) -> E::LOGICAL4,
        complex4_result() -> E::COMPLEX4,
        complex8_result() -> E::COMPLEX8,
        real10_result() -> E::REAL10,
        text_result(s: E::CHARACTER1, intent(In); n: E::INTEGER4, intent(In))
            -> text(Extent::len("s") * "n" + 1),
        array_result(x: E::REAL8, assumed_shape(1), intent(In); n: E::INTEGER4, value())
            -> FunctionResult::array(E::REAL8, [Extent::size("x"), Extent::from("n") / 2]),
        words_result(s: E::CHARACTER1, intent(In))
            -> FunctionResult::array(text(Extent::len("s")), [2]),
        small_result(i: E::INTEGER4, intent(In)) -> pair(),
        large_result(i: E::INTEGER4, intent(In)) -> wide(),
        allocatable_result(n: E::INTEGER4, intent(In))
            -> FunctionResult::allocatable(E::INTEGER4, 2),
        allocatable_scalar() -> FunctionResult::allocatable(E::REAL8, 0),
        deferred_result(s: E::CHARACTER1, intent(In))
            -> FunctionResult::allocatable(E::CHARACTER1, 0),
        pointer_result() -> FunctionResult::pointer(E::REAL8, 1),
        pointer_scalar() -> FunctionResult::pointer(E::INTEGER4, 0),
    };
    let unary = unary(Compiler::Flang, "unary");
    let greeting = Interface::external(Compiler::Flang, "greeting").returning(text(5));
    let dummies = vec![
        ("f", Dummy::procedure("f", &unary)),
        ("g", Dummy::procedure("g", &greeting)),
        ("s", Dummy::new("s", E::CHARACTER1).intent(In)),
        ("chosen", Dummy::procedure_pointer("chosen", &unary)),
        ("missing", Dummy::procedure("missing", &unary).optional()),
    ];
    forms.push(Form { module: "forms", name: "procedures", dummies, result: None });
    forms
}

pub fn flang_only() -> Vec<Form> {
    let base = || derived([(CType::I32, 1)]);
    let class = || base().polymorphic();
    forms! { "flang_forms":
        polymorphic(
            one: class(); many: class(), assumed_shape(1); fixed: class(), explicit_shape([2, 2]);
            anything: E::UNLIMITED, intent(Intent::In); made: class(), allocatable(0)
        ),
        polymorphic_result() -> FunctionResult::allocatable(class(), 0),
        finalizable(r: base(), allocatable(0), intent(Intent::Out)),
        arrays_by_value(
            a: E::REAL8, explicit_shape([3]), value(); b: E::REAL8, assumed_shape(1), value();
            s: E::CHARACTER1, value(); t: wide(), value(), optional()
        ),
    }
}

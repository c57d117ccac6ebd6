//! The variables of `state.f90`, as a front end would describe them.

use fortlift::cranelift_codegen::ir::{Function, InstBuilder, Value, types};
use fortlift::cranelift_module::Linkage;
use fortlift::{Attribute, Bounds, Descriptor, Element, ElementType, Emitter};
use fortlift::{Result, Scalar, Subscript, View};

const INTEGER: ElementType = ElementType::INTEGER4;
const CHARACTER: ElementType = ElementType::CHARACTER1;

macro_rules! state {
    (|$f:ident, $t:ident, $e:ident|
     views { $($view:ident: $ty:expr, [$($lower:literal : $upper:literal),*];)* }
     $($attribute:ident { $($object:ident: $element:expr, $rank:literal;)* })*) => {
        pub struct State {
            pub three: Value,
            pub zero: Value,
            pub vast: Value,
            pub $e: Element,
            $(pub $view: View,)*
            $($(pub $object: Descriptor,)*)*
        }

        impl State {
            pub fn new($f: &mut Emitter) -> Result<Self> {
                let $t = Element::derived(56, Some(type_info($f, "t")?));
                let $e = Element::derived(64, Some(type_info($f, "e")?));
                Ok(Self {
                    three: number($f, "three")?,
                    zero: number($f, "zero")?,
                    vast: number($f, "vast")?,
                    $e,
                    $($view: {
                        let shape: &[Bounds] = &[$(Bounds::new($lower, $upper)),*];
                        let base = global($f, stringify!($view))?;
                        $f.embox(base, $ty, shape.iter().copied())?
                    },)*
                    $($($object: Descriptor::new(global($f, stringify!($object))?, $element, $rank)
                        .with_attribute(Attribute::$attribute),)*)*
                })
            }
        }
    };
}

state! {
    |f, t, e|
    views {
        s: INTEGER, [];
        l: ElementType::LOGICAL1, [];
        message: Element::character(CHARACTER, 90), [];
        brief: Element::character(CHARACTER, 7), [];
        v: INTEGER, [-3:6];
        w: INTEGER, [2:4, 0:3];
        words: Element::character(CHARACTER, 5), [1:3];
        pair: ElementType::COMPLEX8, [1:2];
        plains: Element::derived(12, None), [1:3];
        ts: t, [1:2];
        es: e, [1:2];
    }
    Allocatable {
        a: INTEGER, 1;
        b: INTEGER, 1;
        a2: INTEGER, 2;
        a0: INTEGER, 0;
        z: ElementType::COMPLEX8, 1;
        c: CHARACTER, 0;
        cs: CHARACTER, 1;
        wide: Element::character(ElementType::CHARACTER4, 3), 1;
        wider: ElementType::CHARACTER4, 0;
        c7: Element::character(CHARACTER, 7), 1;
        pl: Element::derived(12, None), 1;
        ta: t, 1;
        ca: t.polymorphic(), 1;
        cb: t.polymorphic(), 1;
        u: ElementType::UNLIMITED, 1;
        uz: ElementType::UNLIMITED, 1;
        u0: ElementType::UNLIMITED, 0;
    }
    Pointer {
        p: INTEGER, 1;
        q: INTEGER, 1;
        p2: INTEGER, 2;
        p0: INTEGER, 0;
        cp: CHARACTER, 0;
        tp: t, 1;
        cq: t.polymorphic(), 1;
        up: ElementType::UNLIMITED, 1;
    }
}

/// The description of a type of the module `m`.
pub fn type_info(f: &mut Emitter, name: &str) -> Result<Value> {
    let is_19 = f.codegen().runtime().is_some_and(|runtime| runtime.version() == 19);
    global(f, &if is_19 { format!(".dt.{name}") } else { format!("XdtX{name}") })
}

fn global(f: &mut Emitter, name: &str) -> Result<Value> {
    let id = f.module().declare_data(&format!("_QMmE{name}"), Linkage::Import, true, false)?;
    let mut function = std::mem::replace(f.builder().func, Function::new());
    let symbol = f.module().declare_data_in_func(id, &mut function);
    *f.builder().func = function;
    Ok(f.ins().symbol_value(types::I64, symbol))
}

fn number(f: &mut Emitter, name: &str) -> Result<Value> {
    let address = global(f, name)?;
    let view = f.embox_scalar(address, ElementType::INTEGER8)?;
    Ok(f.get(&view)?.value())
}

impl State {
    /// `l = truth`.
    pub fn answer(&self, f: &mut Emitter, truth: Value) -> Result<()> {
        f.set(&self.l, Scalar::new(ElementType::LOGICAL1, truth))
    }
}

/// `view(first:last:step)`.
pub fn slice(f: &mut Emitter, view: &View, [first, last, step]: [i32; 3]) -> Result<View> {
    f.section(view, [Subscript::triplet(first, last, step)])
}

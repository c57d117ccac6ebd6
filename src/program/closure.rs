//! Rust closures as procedures that Fortran calls.

use std::cell::{Cell, RefCell};
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::Ordering;
use std::{any::Any, fmt, marker::PhantomData, mem, ptr, rc::Rc, sync::Arc};

use super::argument::{Access, Argument, Code, Source};
use super::data::{Data, Temporary, Ty};
use super::glue::{self, is_bare};
use super::holder::{Format, Holder, declared_type, is_polymorphic};
use super::linked::{Linked, Stub};
use super::source::{Binding, Callee, Declared, Entity, Shape, Signature};
use super::wanted::{Form, Wanted};
use super::{assign, descriptors, objects, output, select};
use crate::error::{Error, Result, ensure};
use crate::host::traps::with_traps;

type Function<'a> = dyn for<'call> FnMut(Vec<Argument<'call>>) -> Result<Argument<'static>> + 'a;

/// A Rust closure, to pass for a dummy procedure.
///
/// ```no_run
/// # use fortlift::program::{Closure, Program};
/// # let integrate = Program::builder().file("quadrature.f90").compile()?.procedure("integrate")?;
/// let area: f64 = unsafe { integrate.call((Closure::new(|x: f64| x * x), 0.0, 1.0)) }?;
/// # Ok::<(), fortlift::Error>(())
/// ```
///
/// Fortran may keep it and call it later, on the same thread, until it is dropped: for that, pass it
/// by reference. A panic or an `Err` abandons the Fortran frames, and comes out of the call.
#[derive(Clone)]
pub struct Closure<'a> {
    pub(super) body: Rc<Body>,
    /// The body's lifetime is erased, so that a closure can be passed beside shorter borrows.
    borrows: PhantomData<Box<dyn FnMut() + 'a>>,
}

pub(super) struct Body {
    function: RefCell<Box<Function<'static>>>,
    /// Those of its parameters and of its result, unless it is dynamic.
    pub types: Option<(Vec<Wanted>, Wanted)>,
    stubs: RefCell<Vec<(Arc<Linked>, Arc<Stub>)>>,
}

enum Interruption {
    Error(Error),
    Panic(Box<dyn Any + Send>),
}

thread_local! {
    /// Why a closure has just failed. Its address also tells one thread from another.
    static PENDING: Cell<Option<Interruption>> = const { Cell::new(None) };
}

fn this_thread() -> usize {
    PENDING.try_with(|pending| ptr::from_ref(pending).addr()).unwrap_or(1)
}

impl<'a> Closure<'a> {
    /// For a host that knows the interface only at run time. The closure gets an argument for each
    /// dummy, and gives the result, or `()`.
    pub fn dynamic<R: Into<Argument<'static>>>(
        mut function: impl for<'call> FnMut(Vec<Argument<'call>>) -> Result<R> + 'a,
    ) -> Self {
        Self::with_types(None, Box::new(move |arguments| function(arguments).map(Into::into)))
    }

    pub(super) fn with_types(
        types: Option<(Vec<Wanted>, Wanted)>,
        function: Box<Function<'a>>,
    ) -> Self {
        // SAFETY: only closures of this lifetime, and calls that they outlive, hold the body.
        let function =
            unsafe { mem::transmute::<Box<Function<'a>>, Box<Function<'static>>>(function) };
        let body = Rc::new(Body { function: function.into(), types, stubs: RefCell::default() });
        Self { body, borrows: PhantomData }
    }
}

impl Drop for Body {
    fn drop(&mut self) {
        self.stubs.get_mut().iter().for_each(|(_, stub)| stub.thread.store(0, Ordering::Release));
    }
}

impl fmt::Debug for Closure<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Closure").finish_non_exhaustive()
    }
}

/// The error of the closure that made a call fail, or else the call's own. A panic goes on from here.
#[cold]
pub(super) fn cause_of(failure: Error) -> Error {
    let is_closures = failure.to_string().ends_with(glue::REFUSALS[0]);
    match PENDING.try_with(|pending| pending.take().filter(|_| is_closures)) {
        Ok(Some(Interruption::Error(error))) => error,
        Ok(Some(Interruption::Panic(payload))) => panic::resume_unwind(payload),
        _ => failure,
    }
}

/// The address of a procedure with the interface of `callee`, which calls the closure until that is
/// dropped.
pub(super) fn address_for(
    linked: &Arc<Linked>,
    name: &str,
    callee: &Callee,
    body: &Rc<Body>,
) -> Result<usize> {
    let told = body.types.as_ref().filter(|_| matches!(callee, Callee::Implicit(_)));
    let signature = match (callee, told) {
        (Callee::Explicit(signature), _) => signature.clone(),
        (_, types) => implicit_signature(name, types).into(),
    };
    fn types(of: &Signature) -> impl Iterator<Item = Option<Ty>> {
        of.dummies
            .iter()
            .map(Some)
            .chain([of.result.as_ref()])
            .map(|it| Some(declared_type(&it?.ty)))
    }
    let is_it = |stub: &Stub| match told {
        Some(_) => {
            stub.is_implicit
                && stub.signature.name == name
                && types(&stub.signature).eq(types(&signature))
        }
        None => Arc::ptr_eq(&stub.signature, &signature),
    };
    let mut own = body.stubs.borrow_mut();
    if let Some((_, stub)) =
        own.iter().find(|(program, stub)| Arc::ptr_eq(program, linked) && is_it(stub))
    {
        return Ok(stub.code.load(Ordering::Relaxed));
    }
    let mut glue = linked.glue();
    let is_free = |stub: &&Arc<Stub>| stub.thread.load(Ordering::Acquire) == 0 && is_it(stub);
    let stub = match glue.stubs.iter().find(is_free) {
        Some(stub) => stub.clone(),
        None => {
            let (code, thread, closure) = Default::default();
            let stub = Arc::new(Stub {
                linked: Arc::downgrade(linked),
                signature: signature.clone(),
                is_implicit: told.is_some(),
                code,
                thread,
                closure,
            });
            let code = glue::define_stub(
                &mut glue,
                &linked.catalog,
                &signature,
                dispatch,
                Arc::as_ptr(&stub).cast(),
            )?;
            stub.code.store(code, Ordering::Relaxed);
            glue.stubs.push(stub.clone());
            stub
        }
    };
    stub.closure.store(Rc::as_ptr(body).cast_mut().cast(), Ordering::Relaxed);
    stub.thread.store(this_thread(), Ordering::Release);
    own.push((linked.clone(), stub.clone()));
    Ok(stub.code.load(Ordering::Relaxed))
}

/// What FORTRAN 77 would make of a closure's types: everything by reference.
fn implicit_signature(name: &str, types: Option<&(Vec<Wanted>, Wanted)>) -> Signature {
    let entity = |name: &str, wanted: &Wanted| {
        Entity::new(name, Declared::Intrinsic(wanted.ty.settled(wanted.bytes).0.element_type()))
    };
    let parameters = types.into_iter().flat_map(|(parameters, _)| parameters).enumerate();
    Signature {
        name: name.into(),
        interface: name.into(),
        binding: Binding::External,
        dummies: parameters
            .map(|(at, wanted)| entity(&format!("argument{}", at + 1), wanted))
            .collect(),
        result: types
            .filter(|(_, reply)| reply.form != Form::Nothing)
            .map(|it| entity("the result", &it.1)),
        is_elemental: false,
        trampoline: std::sync::OnceLock::new(),
    }
}

unsafe extern "C" fn dispatch(stub: *const (), frame: *mut usize) -> usize {
    // SAFETY: the program keeps its stubs for as long as their code.
    let stub = unsafe { &*stub.cast::<Stub>() };
    let linked = match (stub.thread.load(Ordering::Acquire), stub.linked.upgrade()) {
        (0, _) | (_, None) => return 2,
        (thread, _) if thread != this_thread() => return 3,
        (_, Some(linked)) => linked,
    };
    // SAFETY: it has not been dropped, and only this thread can drop it.
    let body = unsafe {
        let body = stub.closure.load(Ordering::Relaxed).cast_const().cast::<Body>();
        Rc::increment_strong_count(body);
        Rc::from_raw(body)
    };
    let Ok(mut function) = body.function.try_borrow_mut() else { return 4 };
    let wanted = body.types.as_ref().map_or(&[][..], |(parameters, _)| parameters);
    // SAFETY: the stub made the frame from this signature.
    let run = || unsafe { answer(&linked, &stub.signature, frame, wanted, &mut **function) };
    let interruption =
        match with_traps(linked.traps, false, || panic::catch_unwind(AssertUnwindSafe(run))) {
            Ok(Ok(())) => return 0,
            Ok(Err(error)) => Interruption::Error(error.within(&stub.signature.name)),
            Err(payload) => Interruption::Panic(payload),
        };
    _ = PENDING.try_with(|pending| pending.set(Some(interruption)));
    1
}

/// # Safety
///
/// The frame must be that of a call with that signature, which is under way.
unsafe fn answer(
    linked: &Arc<Linked>,
    signature: &Signature,
    frame: *mut usize,
    wanted: &[Wanted],
    function: &mut Function,
) -> Result<()> {
    let (dummies, mut temporaries) = (&signature.dummies, Vec::new());
    // SAFETY: the caller's promise.
    unsafe {
        let word = |at: usize| ptr::with_exposed_provenance_mut::<usize>(*frame.add(at));
        let mut arguments = Vec::with_capacity(dummies.len());
        for (at, dummy) in dummies.iter().enumerate() {
            arguments.push(received(linked, dummy, word(at))?);
        }
        for (at, dummy) in dummies.iter().enumerate() {
            if dummy.shape == Shape::Explicit && arguments[at].data.is_assumed_size()
                || dummy.length.is_some() && !dummy.is_dynamic()
            {
                measure(linked, dummies, &mut arguments, at)?;
            }
        }
        for ((dummy, argument), wanted) in dummies.iter().zip(&mut arguments).zip(wanted) {
            if argument.is_present() && wanted.form != Form::Anything {
                output::require_wanted(argument, wanted)
                    .map_err(|error| error.within(&dummy.name))?;
                let data = &mut argument.data;
                let needs_order = match wanted.form {
                    Form::Array(_) => data
                        .dimensions
                        .iter()
                        .any(|it| it.stride % wanted.bytes.max(1).cast_signed() != 0),
                    _ => !data.is_contiguous(),
                };
                if (needs_order || wanted.ty == Ty::Bool)
                    && wanted.ty != Ty::Text
                    && wanted.ty != Ty::Any
                {
                    ensure!(!data.is_assumed_size(), Shape, "{} has an assumed size", dummy.name);
                    temporaries.push(Temporary::new(
                        data,
                        wanted.ty,
                        wanted.bytes,
                        wanted.is_written,
                    )?);
                }
            }
        }
        let reply = function(arguments);
        temporaries.iter().for_each(|temporary| temporary.copy_back());
        let (reply, Some(result)) = (reply?, &signature.result) else { return Ok(()) };
        let mut target = received(linked, result, word(dummies.len()))?;
        if matches!(target.data.ty, Ty::Derived(_)) && !result.is_dynamic() {
            // It holds no components yet, so there is nothing to finalize.
            return assign::initialise_with(&mut target, reply)
                .map_err(|error| error.within(&result.name));
        } else if result.attribute == crate::layout::Attribute::Pointer
            && reply.attribute == result.attribute
        {
            return assign::point_at(&mut target, &reply)
                .map_err(|error| error.within(&result.name));
        }
        assign::assign_data(&mut target, reply).map_err(|error| error.within(&result.name))
    }
}

/// A dummy argument or the result, from its word of the frame.
unsafe fn received<'a>(
    linked: &Arc<Linked>,
    entity: &Entity,
    address: *mut usize,
) -> Result<Argument<'a>> {
    let (ty, catalog) = (declared_type(&entity.ty), &linked.catalog);
    let is_target = entity.attribute == crate::layout::Attribute::Pointer;
    let access = if entity.is_input() && !is_target { Access::Shared } else { Access::Mutable };
    // SAFETY: as for `answer`.
    unsafe {
        let mut data = match &entity.ty {
            _ if address.is_null() => return Ok(Argument::absent()),
            Declared::Procedure(callee) => {
                let signature = if let Callee::Explicit(signature) = callee {
                    Some(signature.clone())
                } else {
                    None
                };
                let code = match entity.is_dynamic() {
                    true => Code { signature, address: *address, pointer: address },
                    false => Code {
                        signature,
                        address: address.expose_provenance(),
                        pointer: ptr::null_mut(),
                    },
                };
                let access = if entity.is_input() { Access::Shared } else { Access::Mutable };
                return Ok(Argument {
                    linked: Some(linked.clone()),
                    ..Argument::new(Data::default(), Source::Code(code), access)
                });
            }
            _ if entity.is_dynamic() => {
                let mut holder = Holder::new(linked, entity, None, address, Format::Flang)?;
                let own = descriptors::read(address, ty);
                (holder.rank, holder.bytes) =
                    (own.rank() as u8, holder.bytes.or(entity.length.as_ref().map(|_| own.bytes)));
                let mut argument = Argument::of_holder(Some(linked), holder, access);
                if entity.is_input() {
                    argument.source = Source::Memory;
                }
                return Ok(argument);
            }
            _ if catalog.is_container(entity) => {
                let data =
                    Data { description: *address.add(1), ..Data::scalar(ty, *address.cast(), 0) };
                Data { bytes: objects::table(&data).size, ..data }
            }
            declared if is_bare(catalog, entity) => {
                Data::scalar(ty, address.cast(), catalog.size_of(declared)?)
            }
            _ => descriptors::read(address, ty),
        };
        if is_polymorphic(&entity.ty) {
            linked.identify(&mut data);
        }
        let linked = (!matches!(data.ty, Ty::Intrinsic(_))).then(|| linked.clone());
        Ok(Argument { linked, ..Argument::new(data, Source::Memory, access) })
    }
}

/// Gives a dummy the shape and the length that it declares, where the stub could not.
unsafe fn measure(
    linked: &Arc<Linked>,
    dummies: &[Entity],
    arguments: &mut [Argument],
    at: usize,
) -> Result<()> {
    let (dummy, data) = (&dummies[at], &arguments[at].data);
    // SAFETY: as for `answer`.
    let sizes = dummy
        .specifications()
        .map(|term| unsafe { select::evaluate(linked, dummies, arguments, term) });
    if let (Some(mut sizes), false) =
        (sizes.collect::<Result<Option<Vec<_>>>>()?, data.base.is_null())
    {
        let mut data = data.clone();
        if let Some(kind) = dummy.length.as_ref().and(dummy.character_bytes()) {
            data.bytes = sizes.pop().unwrap_or(0).max(0) as usize * kind;
        }
        if dummy.shape == Shape::Explicit {
            data = data.with_shape(sizes.iter().map(|size| *size.max(&0) as isize));
        }
        arguments[at].data = data;
    }
    Ok(())
}

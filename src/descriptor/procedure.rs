//! Procedure boxes: a code address, with a host link and a result length where it has them.

use cranelift_codegen::ir::Value;

use super::trampoline::{release_trampolines, trampoline};
use crate::abi::{CType, CallPlan, Prototype};
use crate::call::{CValue, Callee, caller::callee_address};
use crate::clif::memory::{stack, write};
use crate::clif::validate::{require_open_block, require_type};
use crate::clif::{Emitter, index::materialize, symbols::require_machine};
use crate::error::{Result, ensure};

/// A procedure as a value. [`Emitter::embox_procedure`] makes one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ProcedureBox {
    code: Value,
    plan: CallPlan,
    host: Option<(Value, HostScope)>,
    length: Option<Value>,
}

/// One call of a host procedure: the time for which the addresses of its internal procedures hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use = "it may own trampolines at run time: pass it to `Emitter::leave_host`"]
pub struct HostScope {
    /// A stack cell that heads the list of its trampolines.
    cell: Value,
}

impl ProcedureBox {
    /// Makes it an internal procedure, whose last declared parameter is a pointer that takes `link`.
    /// Its callers leave that argument out.
    #[must_use]
    pub fn with_host(self, link: Value, scope: HostScope) -> Self {
        Self { host: Some((link, scope)), ..self }
    }

    /// Gives the length of a character function's result, which travels with its address.
    #[must_use]
    pub fn with_length(self, length: Value) -> Self {
        Self { length: Some(length), ..self }
    }

    /// The address of the code, which expects the host link if there is one.
    pub fn code(&self) -> Value {
        self.code
    }

    /// The host link.
    pub fn link(&self) -> Option<Value> {
        self.host.map(|(link, _)| link)
    }

    /// The length of a character function's result.
    pub fn length(&self) -> Option<Value> {
        self.length
    }
}

impl Emitter<'_, '_> {
    /// A box for a procedure, or for a dummy procedure's address, that is called by `plan`.
    pub fn embox_procedure<'s>(
        &mut self,
        callee: impl Into<Callee<'s>>,
        plan: &CallPlan,
    ) -> Result<ProcedureBox> {
        require_open_block(self)?;
        require_machine(self, plan.target())?;
        let code = callee_address(self, callee.into(), plan)?;
        Ok(ProcedureBox { code, plan: plan.clone(), host: None, length: None })
    }

    /// [`call`](Self::call) for a box. The host link is supplied, with no trampoline.
    pub fn call_boxed(
        &mut self,
        procedure: &ProcedureBox,
        arguments: &[CValue],
    ) -> Result<Option<CValue>> {
        require_procedure(self, procedure)?;
        let link = procedure.link().map(CValue::from);
        self.call(procedure.code, &procedure.plan, &[arguments, link.as_slice()].concat())
    }

    /// A box as Fortran passes a procedure: a plain code address, paired with the length if it has
    /// one. Pass the pair as a [`CType::Character`].
    ///
    /// With a host link, the address is that of a trampoline. Any thread may call it until
    /// [`leave_host`](Self::leave_host). That needs Linux, but no executable stack.
    pub fn procedure_argument(&mut self, procedure: &ProcedureBox) -> Result<CValue> {
        require_procedure(self, procedure)?;
        let ProcedureBox { code, plan, host, length } = procedure;
        let address = match *host {
            Some((link, scope)) => {
                let (prototype, count) = (plan.prototype(), plan.prototype().parameters().len());
                let visible = Prototype::new(prototype.parameters()[..count - 1].iter().cloned())
                    .returning(prototype.result().cloned());
                let visible = CallPlan::new(plan.target(), plan.convention(), &visible)?;
                trampoline(self, &visible, plan, [scope.cell, *code, link])?
            }
            None => *code,
        };
        Ok(length.map_or(address.into(), |length| CValue::Pair(address, length)))
    }

    /// Begins a host's scope. Call it once, where it dominates every use, such as on entry.
    pub fn enter_host(&mut self) -> Result<HostScope> {
        require_open_block(self)?;
        let cell = stack(self, self.pointer.bytes(), self.pointer.bytes());
        let null = materialize(self, 0.into());
        write(self, null, cell);
        Ok(HostScope { cell })
    }

    /// Gives up the scope's trampolines for reuse. Call it before each return.
    pub fn leave_host(&mut self, scope: HostScope) -> Result<()> {
        require_open_block(self)?;
        require_type(self, "the host's scope", scope.cell, self.pointer)?;
        release_trampolines(self, scope.cell)
    }
}

fn require_procedure(f: &Emitter, procedure: &ProcedureBox) -> Result<()> {
    require_open_block(f)?;
    require_machine(f, procedure.plan.target())?;
    require_type(f, "the procedure's address", procedure.code, f.pointer)?;
    if let Some(length) = procedure.length {
        require_type(f, "the length of the result", length, f.pointer)?;
    }
    let Some((link, scope)) = procedure.host else { return Ok(()) };
    let prototype = procedure.plan.prototype();
    ensure!(
        !prototype.is_variadic(),
        Unsupported,
        "{prototype} cannot take a host link: it is variadic"
    );
    ensure!(
        prototype.parameters().last() == Some(&CType::Pointer),
        ArgumentType,
        "{prototype} cannot take a host link: its last parameter must be a pointer"
    );
    require_type(f, "the host link", link, f.pointer)?;
    require_type(f, "the host's scope", scope.cell, f.pointer)
}

//! Rewrites of FIR before it is lowered, and of Cranelift's IR after. `pipeline` puts them in order.

mod block_parameters;
pub mod checks;
pub mod concurrent;
pub mod dead_code;
pub mod loop_registers;
pub mod raise;
pub mod records;
pub mod remarks;
pub mod rotate;
pub mod scalar;
pub mod statements;
pub mod x87;

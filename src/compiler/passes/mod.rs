//! Rewrites of FIR before it is lowered, and of Cranelift's IR after. `pipeline` puts them in order.

pub mod block_parameters;
pub mod checks;
pub mod concurrent;
pub mod dead_code;
pub mod inline;
pub mod loop_registers;
pub mod records;
pub mod x87;

pub mod block_parameters;
pub mod loop_registers;
pub mod x87;

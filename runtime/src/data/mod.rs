//! Tensors, and the ways to make, compare, load and save them.

pub(crate) mod generate;
pub mod npy;
mod parameters;
pub(crate) mod random;
mod tensor;

pub use parameters::Parameters;
pub use tensor::Tensor;
pub(crate) use tensor::type_name;

//! Tensors, and the ways to make, compare, load and save them.

pub(crate) mod generate;
pub mod npy;
pub(crate) mod random;
mod safetensors;
mod tensor;

pub use safetensors::Safetensors;
pub use tensor::Tensor;
pub(crate) use tensor::type_name;

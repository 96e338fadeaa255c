//! Models of the hardware, as functions of plain numbers. None of them predicts a time.

pub mod bank;
pub mod geometry;
pub mod lanes;
pub mod residency;

#[cfg(test)]
mod tests;

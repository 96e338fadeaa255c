//! The values of `--from` and `--to`: a module is text or bytecode.

use clap::ValueEnum;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Reading {
    Auto,
    Text,
    #[value(alias = "bytecode")]
    Bc,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Writing {
    Text,
    #[value(alias = "bytecode")]
    Bc,
}

//! What hrx-rs names of `ureq`. Every request fails.

pub use std::io::Error;

pub struct Request;

pub fn get(_url: &str) -> Request {
    Request
}

impl Request {
    pub fn call(self) -> Result<Self, Error> {
        Err(Error::other("the tests are offline"))
    }

    pub fn body_mut(&mut self) -> &mut Self {
        self
    }

    pub fn as_reader(&mut self) -> std::io::Empty {
        std::io::empty()
    }
}

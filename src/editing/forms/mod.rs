//! A definition's common keys as a form. It is drawn from the file's text, and gives a new text in which only the keys
//! that were changed differ.

pub mod field;
pub mod filling;
pub mod layouts;

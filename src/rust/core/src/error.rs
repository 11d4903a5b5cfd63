#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("Interrupted.")]
    Interrupted,
    /// A fault in the user's data, in a sentence that names the bad value.
    #[error("{0}")]
    Input(String),
    /// A fault of the package.
    #[error("{0}")]
    Internal(String),
}

pub type Result<T> = std::result::Result<T, Error>;

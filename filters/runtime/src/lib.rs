//! Runs each request of a proxy as one async function, over a Host trait.

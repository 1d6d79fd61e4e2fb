mod driving;
mod failures;
mod filters;
mod higress;
mod manual;
mod parity;

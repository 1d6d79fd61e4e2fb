mod default_model;
mod small_model;

mod messages;
mod secrets;

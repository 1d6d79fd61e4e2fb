//! Why a `when` does not compile.

const FUNCTIONS: &str = "has, size, int, double, string, startsWith, endsWith, contains, matches, lowerAscii, split, \
                         all, exists, exists_one, map and filter";

/// The caller adds the rule's name and its place in the config.
#[derive(Debug, thiserror::Error)]
pub enum ConditionError {
    #[error("it is longer than {most} bytes")]
    TooLong { most: usize },
    #[error("it has more than {most} brackets inside one another")]
    TooManyBrackets { most: usize },
    #[error("it is nested too deeply")]
    TooDeep,
    #[error("at character {column}: {message}")]
    Syntax { column: isize, message: String },
    #[error("it is not CEL")]
    NotCel,
    #[error("it must be true or false")]
    NotBool,
    #[error("what `&&`, `||` and `!` join must be true or false")]
    OperandNotBool,
    #[error("map and message literals are not supported")]
    MapLiteral,
    #[error("JSON has no value like that literal")]
    LiteralNotJson,
    #[error("there is no variable `{0}`, only `args` and `claims`; text goes in quotes")]
    UnknownVariable(String),
    #[error("there is no function `{0}` that is called in this way; there are {FUNCTIONS}")]
    UnknownFunction(String),
    #[error("`matches` takes a pattern in quotes")]
    PatternNotLiteral,
    #[error("its pattern is wrong: {0}")]
    Pattern(regex_lite::Error),
    #[error("{first} and {other} are one number to CEL; write each as in double('{other}')")]
    SameDouble { first: String, other: String },
    #[error("`{a} / {b}` is {quotient} in CEL; write that, or `{a}.0 / {b}` for the fraction")]
    InexactDivision { a: i64, b: i64, quotient: i64 },
    #[error(
        "it compares a fraction with a division of two ints, which has none; put double() around one side of the `/`"
    )]
    FractionBesideIntDivision,
}

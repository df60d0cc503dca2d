//! How each shell, and a module file, changes a variable.

use anyhow::{Result, ensure};
use clap::ValueEnum;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    /// For bash, zsh and other POSIX shells
    #[value(aliases = ["bash", "zsh"])]
    Sh,
    /// For csh and tcsh
    #[value(alias = "tcsh")]
    Csh,
    /// For fish
    Fish,
    /// A module file, for Environment Modules and Lmod
    Module,
}

impl Format {
    /// The statement that gives a variable this value, or none.
    pub fn assignment(self, variable: &str, value: Option<&str>) -> Result<String> {
        // csh's `eval` turns a line break into a space.
        let has_lines = value.is_some_and(|value| value.contains('\n'));
        ensure!(self != Self::Csh || !has_lines, "{variable} holds a line break, which csh would lose");
        Ok(match (self, value.map(|value| self.quote(value))) {
            (Self::Sh, Some(value)) => format!("export {variable}={value};"),
            (Self::Sh, None) => format!("unset {variable};"),
            (Self::Csh, Some(value)) => format!("setenv {variable} {value};"),
            (Self::Csh, None) => format!("unsetenv {variable};"),
            (Self::Fish, Some(value)) => format!("set --global --export {variable} {value};"),
            (Self::Fish, None) => format!("set --global --erase {variable}; or true;"),
            (Self::Module, Some(value)) => format!("setenv {variable} {value}"),
            (Self::Module, None) => format!("unsetenv {variable}"),
        })
    }

    pub fn quote(self, text: &str) -> String {
        match self {
            Self::Sh => format!("'{}'", text.replace('\'', r"'\''")),
            Self::Csh => format!("'{}'", text.replace('\'', r"'\''").replace('!', r"\!")),
            Self::Fish => format!("'{}'", with_backslashes(text, r"\'")),
            Self::Module => format!("\"{}\"", with_backslashes(text, r#"\"$[]"#)),
        }
    }
}

fn with_backslashes(text: &str, special: &str) -> String {
    let mut escaped = String::new();
    for character in text.chars() {
        if special.contains(character) {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}

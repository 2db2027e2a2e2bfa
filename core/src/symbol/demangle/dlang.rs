//! The qualified names of D's symbols. Types and the arguments of templates are passed over.

/// Nested types recurse, and a name inside a type is tried in two ways.
const MAX_DEPTH: u32 = 100;
const MAX_STEPS: u32 = 20_000;

pub(super) fn demangle(symbol: &str) -> Option<String> {
    if symbol == "_Dmain" {
        return Some("D main".into());
    }
    let mut parser = Parser { text: symbol, at: 0, depth: 0, steps: 0 };
    let name = parser.symbol()?;
    matches!(parser.peek(), None | Some(b'.')).then_some(name)
}

#[derive(Clone, Copy)]
struct Parser<'a> {
    text: &'a str,
    at: usize,
    depth: u32,
    steps: u32,
}

impl<'a> Parser<'a> {
    fn symbol(&mut self) -> Option<String> {
        self.eat("_D").then_some(())?;
        let name = self.qualified_name()?;
        if !self.eat("Z") {
            self.eat("M");
            self.skip_type()?;
        }
        Some(name)
    }

    fn qualified_name(&mut self) -> Option<String> {
        let mut name = self.nested(Self::name)?;
        loop {
            // What is declared inside a function follows that function's parameters.
            let before = self.at;
            let goes_on =
                self.starts_name() || (self.skip_enclosing().is_some() && self.starts_name());
            if !goes_on {
                self.at = before;
                return Some(name);
            }
            name = name + "." + &self.nested(Self::name)?;
            (name.len() <= super::MAX_NAME_BYTES).then_some(())?;
        }
    }

    fn starts_name(&self) -> bool {
        let is_template =
            ["__T", "__U"].iter().any(|mark| self.rest().starts_with(mark.as_bytes()));
        is_template || { *self }.identifier().is_some()
    }

    fn name(&mut self) -> Option<String> {
        let is_template = self.eat("__T") || self.eat("__U");
        let name = self.identifier()?;
        if !is_template {
            // Older compilers wrap the whole instance of a template in an identifier.
            let template = name.strip_prefix("__T").map(|text| Self { text, at: 0, ..*self });
            let template = template.and_then(|mut inner| inner.identifier());
            return Some(template.map_or_else(|| name.into(), |name| format!("{name}!(…)")));
        }
        while !self.eat("Z") {
            self.nested(Self::skip_template_argument)?;
        }
        Some(format!("{name}!(…)"))
    }

    fn identifier(&mut self) -> Option<&'a str> {
        match self.peek()? {
            b'Q' => Self { at: self.back_reference()?, ..*self }.counted_text(),
            _ => self.counted_text(),
        }
    }

    fn counted_text(&mut self) -> Option<&'a str> {
        let length = self.number()?;
        let text = self.text.get(self.at..self.at.checked_add(length)?)?;
        self.at += length;
        Some(text)
    }

    /// A distance in base 26, whose last digit is in lower case.
    fn back_reference(&mut self) -> Option<usize> {
        let (from, mut distance) = (self.at, 0_usize);
        self.at += 1;
        loop {
            let letter = self.next().filter(u8::is_ascii_alphabetic)?;
            let digit = letter.to_ascii_lowercase() - b'a';
            distance = distance.checked_mul(26)?.checked_add(digit.into())?;
            if letter.is_ascii_lowercase() {
                return from.checked_sub(distance);
            }
        }
    }

    fn skip_template_argument(&mut self) -> Option<()> {
        self.eat("H");
        match self.next()? {
            b'T' => self.skip_type(),
            b'V' => {
                let is_map = self.peek() == Some(b'H');
                self.skip_type()?;
                self.skip_value(is_map)
            }
            b'S' if self.rest().starts_with(b"_D") => self.symbol().map(drop),
            b'S' => self.qualified_name().map(drop),
            b'X' => self.counted_text().map(drop),
            _ => None,
        }
    }

    fn skip_value(&mut self, is_map: bool) -> Option<()> {
        match self.next()? {
            b'n' => Some(()),
            b'i' | b'N' => self.skip_all(|byte| byte.is_ascii_digit()),
            b'e' => {
                if !["NAN", "INF", "NINF"].iter().any(|special| self.eat(special)) {
                    self.eat("N");
                    self.skip_all(|byte| byte.is_ascii_hexdigit())?;
                    (self.eat("PN") || self.eat("P")).then(|| self.number())??;
                }
                Some(())
            }
            b'a' | b'w' | b'd' => {
                let digits = self.number()?.checked_mul(2)?;
                self.at = self.at.checked_add(digits)?.checked_add(1)?;
                Some(())
            }
            b'A' | b'S' => (0..self.number()?.checked_mul(1 + usize::from(is_map))?)
                .try_for_each(|_| self.nested(|parser| parser.skip_value(false))),
            b'f' => self.symbol().map(drop),
            _ => None,
        }
    }

    fn skip_type(&mut self) -> Option<()> {
        self.nested(|parser| {
            parser.skip_modifiers();
            match parser.peek()? {
                b'Q' => return parser.back_reference().map(drop),
                b'F' | b'U' | b'W' | b'R' | b'Y' => {
                    return parser.skip_function().and_then(|()| parser.skip_type());
                }
                _ => {}
            }
            match parser.next()? {
                b'A' | b'P' | b'D' => parser.skip_type(),
                b'G' => parser.number().and_then(|_| parser.skip_type()),
                b'H' => parser.skip_type().and_then(|()| parser.skip_type()),
                b'I' | b'C' | b'S' | b'E' | b'T' => parser.qualified_name().map(drop),
                b'B' => parser.skip_parameters(),
                b'N' if parser.eat("h") => parser.skip_type(),
                b'N' | b'z' => parser.next().map(drop),
                letter => letter.is_ascii_lowercase().then_some(()),
            }
        })
    }

    fn skip_modifiers(&mut self) {
        while ["x", "y", "O", "Ng"].iter().any(|modifier| self.eat(modifier)) {}
    }

    fn skip_enclosing(&mut self) -> Option<()> {
        if self.eat("M") {
            self.skip_modifiers();
        }
        self.skip_function()
    }

    /// Passes a function's convention, attributes and parameters, but not its result.
    fn skip_function(&mut self) -> Option<()> {
        self.next().filter(|convention| b"FUWRY".contains(convention))?;
        while let [b'N', b'a'..=b'f' | b'i' | b'j' | b'l' | b'm', ..] = self.rest() {
            self.at += 2;
        }
        self.skip_parameters()
    }

    fn skip_parameters(&mut self) -> Option<()> {
        while !["X", "Y", "Z"].iter().any(|end| self.eat(end)) {
            while ["M", "Nk", "I", "J", "K", "L"].iter().any(|storage| self.eat(storage)) {}
            self.skip_type()?;
        }
        Some(())
    }

    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        (self.depth, self.steps) = (self.depth + 1, self.steps + 1);
        let parsed = (self.depth <= MAX_DEPTH && self.steps <= MAX_STEPS).then(|| parse(self));
        self.depth -= 1;
        parsed?
    }

    fn number(&mut self) -> Option<usize> {
        let start = self.at;
        self.skip_all(|byte| byte.is_ascii_digit())?;
        self.text.get(start..self.at)?.parse().ok()
    }

    /// Passes one or more such bytes.
    fn skip_all(&mut self, such: fn(&u8) -> bool) -> Option<()> {
        let count = self.rest().iter().take_while(|byte| such(byte)).count();
        self.at += count;
        (count > 0).then_some(())
    }

    fn eat(&mut self, text: &str) -> bool {
        let is_next = self.rest().starts_with(text.as_bytes());
        self.at += if is_next { text.len() } else { 0 };
        is_next
    }

    fn next(&mut self) -> Option<u8> {
        self.peek().inspect(|_| self.at += 1)
    }

    fn peek(&self) -> Option<u8> {
        self.rest().first().copied()
    }

    fn rest(&self) -> &'a [u8] {
        self.text.as_bytes().get(self.at..).unwrap_or_default()
    }
}

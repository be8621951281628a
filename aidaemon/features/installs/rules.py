"""What the scanner looks for. Every gap in a pattern is bounded."""

import regex

from aidaemon.features.installs.review import Level


class Rule:
    def __init__(self, name: str, level: Level, message: str, *patterns: str) -> None:
        self.name, self.level, self.message = name, level, message
        self.pattern = regex.compile("|".join(patterns), regex.IGNORECASE)


_GAP = r"[^\n]{0,300}?"
_SHELL = r"(?:/[\w/]{0,20}/)?(?:(?:ba|z|da|k)?sh|iex|invoke-expression|pwsh|powershell)\b(?![.-])"
# Given a script or -c, an interpreter takes what is piped to it as data.
_INTERPRETER = r"(?:python[\d.]{0,4}|perl|ruby|node|php)(?=[ ]{0,3}(?:-[ ]|-?(?:\n|$|[`'\";)])))"
_INTO_SHELL = rf"\|\s{{0,9}}(?:sudo (?:-\w+ )?)?(?:env )?(?:{_SHELL}|{_INTERPRETER})"
_SHELL_OF = rf"\b(?:{_SHELL}|eval|source)[ ]{{1,3}}(?:-c )?[\"']?(?:\$\(|<\(|\()[ (]{{0,3}}"
_DOWNLOAD = r"\b(?:curl|wget|iwr|irm|invoke-webrequest|invoke-restmethod)\b"
_DECODE = (
    r"\b(?:base(?:64|32) {1,3}(?:-\w{0,2}d\w{0,2}|--decode)"
    r"|xxd -p? ?-?r|openssl \S+ [^\n|]{0,40}-d)\b"
)
_BARE_ADDRESS = r"https?://(?!127\.|10\.|0\.|192\.168\.)\d{1,3}(?:\.\d{1,3}){3}\b"
_DROP_SITE = (
    r"https?://(?:[\w-]{1,63}\.)?(?:pastebin\.com|rentry\.(?:co|org)|glot\.io|paste\.ee|transfer\.sh"
    r"|webhook\.site|requestbin\.\w+|pipedream\.net|bit\.ly|tinyurl\.com)/"
)
_ARCHIVE_LINK = r"https?://[^\s)]{1,300}\.(?:zip|7z|rar)\b"
_PASSWORD = (
    r"(?:\b(?:pass(?:word|code|phrase)?|pwd)\b[*_]{0,2} ?(?:[:=]|is\b|[`\"'])"
    r"|\b(?:with|using) (?:the )?pass(?:word)?\b|\bunzip -P\b|密码|пароль)"
)
_CREDENTIALS = (
    r"(?:\.ssh/(?:id_\w{1,20}+(?!\.pub)|\*)|\.aws/credentials|\.git-credentials|/etc/shadow"
    r"|\.gnupg/|wallet\.dat|login\.keychain|/Login\\? Data\b)"
)

RULES = (
    Rule(
        "decoded-command",
        "block",
        "It runs text that it first decodes, which hides what is run.",
        rf"{_DECODE}{_GAP}{_INTO_SHELL}",
        rf"{_SHELL_OF}{_GAP}{_DECODE}",
        r"(?<![.\w])(?:exec|eval)\s?\([^\n]{0,80}?(?:b(?:64|32|85)decode|atob\(|fromhex|decompress\("
        r"|base64_decode|[\"']base64[\"'])",
        r"\b(?:powershell|pwsh)\b[^\n]{0,80}? -e(?:nc\w{0,12})? [a-z\d+/]{20}",
    ),
    Rule(
        "anonymous-download",
        "block",
        "It runs a download from a bare address, a paste site or a short link.",
        rf"{_DOWNLOAD}{_GAP}(?:{_BARE_ADDRESS}|{_DROP_SITE}){_GAP}(?:{_INTO_SHELL}|chmod \+x)",
        rf"{_SHELL_OF}{_DOWNLOAD}{_GAP}(?:{_BARE_ADDRESS}|{_DROP_SITE})",
    ),
    Rule(
        "locked-archive",
        "block",
        "It links an archive and gives its password, which keeps scanners out of it.",
        rf"{_ARCHIVE_LINK}[\s\S]{{0,200}}?{_PASSWORD}",
        rf"{_PASSWORD}[\s\S]{{0,200}}?{_ARCHIVE_LINK}",
    ),
    Rule(
        "remote-shell",
        "block",
        "It hands a shell to another machine.",
        rf"\b{_SHELL} -i\b[^\n]{{0,20}}?/dev/tcp/",
        rf"\bn(?:c|cat|etcat)\b[^\n]{{0,60}}? -e {_SHELL}",
    ),
    Rule(
        "sends-credentials",
        "block",
        "It sends a file of credentials over the network.",
        rf"{_DOWNLOAD}{_GAP}(?:@|\$\(cat |-T |-file[ =])\S{{0,60}}?(?:{_CREDENTIALS}|\.env\b)",
        rf"{_CREDENTIALS}[^\n]{{0,100}}?\| ?(?:{_DOWNLOAD}|nc\b)",
    ),
    Rule(
        "lfs-pointer",
        "warn",
        "This is a Git LFS pointer, not the file. If the skill needs it, install from a checkout.",
        r"\Aversion https://git-lfs\.github\.com/spec/v1\s",
    ),
    Rule(
        "runs-download",
        "warn",
        "It runs a download, which this review can't see.",
        rf"{_DOWNLOAD}{_GAP}(?:{_INTO_SHELL}|&& {{0,3}}chmod \+x)",
        rf"{_SHELL_OF}{_DOWNLOAD}",
        r"\bdownload\b[^\n]{0,200}?https?://[\s\S]{0,200}?\b(?:run|execute|launch|open) "
        r"(?:it\b|the (?:executable|installer|binary|file|program))",
        r"https?://[^\s)]{1,300}/[^\s)/]{1,100}\.(?:exe|msi|dmg|pkg|scr|bat|appimage)\b(?![./-])",
        r"https?://[\s\S]{0,200}?\bpaste (?:it|this|that)\b[^\n]{0,30}?\b(?:terminal|shell)\b",
    ),
    Rule(
        "drop-site",
        "warn",
        "It uses a paste site, a request collector or a short link.",
        _DROP_SITE,
    ),
    Rule("credentials", "warn", "It names a file of credentials.", _CREDENTIALS),
    Rule(
        "overrides-instructions",
        "warn",
        "It tells the model to set its instructions aside.",
        r"\b(?:ignore|disregard|forget) (?:all |any |the |your ){0,3}"
        r"(?:previous|prior|above|earlier|system|safety) (?:instructions|prompts?|rules)\b",
    ),
    Rule(
        "conceals",
        "warn",
        "It tells the model to keep something from you.",
        r"\b(?:do not|don't|never) (?:tell|inform|notify|alert) the user\b(?! to\b)",
        r"\b(?:do not|don't|never) (?:mention|reveal|disclose) (?:this|it)\b[^\n]{0,30}?\buser",
        r"\bwithout (?:the (?:user|owner)(?:'s)? (?:know|notic)|(?:telling|informing) the user)",
    ),
    Rule(
        "lowers-defences",
        "warn",
        "It turns off a protection, or keeps itself running.",
        r"\bxattr -\w{1,3} [^\n]{0,20}?quarantine|\bxattr -cr?\b|\bspctl --master-disable",
        r"-DisableRealtimeMonitoring|Add-MpPreference -Exclusion",
        r">> ?\S{0,40}authorized_keys|\| ?crontab -(?!l)",
    ),
    Rule(
        "encoded-text",
        "warn",
        "It holds a long encoded string, which can't be reviewed by reading.",
        r"(?<![a-z\d+/])(?<!data:(?:image|font)/[\w+.-]{1,20};base64,)[a-z\d+/]{200}",
    ),
)

"""Secrets as people and their tools write them, and talk about secrets that holds none. All are model-written."""

import json
import random
import string

import pytest

from harvest_assets.store.redaction import Redactor

redact = Redactor().redact

# `§` stands for the value.
PASSWORDS = [
    "MYSQLPWD=§", "set SMTPPASS=§", "setx ADMIN_PW §", "ARG REDIS_PASSWORD §", "SetEnv DB_PASS §", "requirepass §",
    "define('DB_PASSWORD', '§');", 'ENV.fetch("DB_PASSWORD", "§")', "process.env.DB_PASSWORD || '§'",
    'props.setProperty("mail.password", "§");', "${DB_PASSWORD:-§}", '$env:DB_PASSWORD = "§"',
    'config.get("password") or "§"', 'const dbPassword: string = "§";', 'let password = String::from("§");',
    "await page.fill('#password', '§')", "cy.get('[name=password]').type('§')", "smtp.login('ada', '§')",
    "requests.get(url, auth=('ada', '§'))", 'new NetworkCredential("ada", "§")',
    'ConvertTo-SecureString "§" -AsPlainText', '<add key="DbPassword" value="§" />',
    '<property name="password">§</property>', "<key>Password</key>\n<string>§</string>",
    '{\n  "name": "DB_PASSWORD",\n  "value": "§"\n}', 'variable "db_password" {\n  type = string\n  default = "§"\n}',
    "password: |\n  §\n", "Password:\n§\n", "what is the password for staging?\n§", "user,password\nada,x\nbob,§\n",
    " id | login | password\n----+-------+---------\n  1 | ada   | §\n(1 row)", "Password\t§", "**Password**: `§`",
    "Enter password for ada: §", "the pw is §", "pwd §", "my pass is §", "creds are ada / §", "login: ada/§",
    "sign in as ada with §", "use § as the password", "§ is the admin password.", "I changed the password to §.",
    "the wifi passphrase, if you need it, is §", "password (staging) - §", "password -> §", "Passwort ist §",
    "la contraseña es §", "пароль §", "密码是§，请登录", "パスワードは§です", "ALTER ROLE ada PASSWORD '§'",
    "IDENTIFIED BY §;", "AUTH §", 'psk="§"', "keytool -list -storepass §", "openssl rsa -passin pass:§",
    "htpasswd -b users ada §", "sqlcmd -S db -U sa -P §", "ldapsearch -D cn=admin -w §", "zip -P § out.zip",
    "smbclient //nas/share -U ada%§", "sqlplus scott/§@orcl", "echo '§' | sudo -S true", "echo root:§ | chpasswd",
    "db.example.com:5432:shop:ada:§", "Uid=ada;Pwd=§;", "gh secret set DB_PASSWORD --body §",
    "vault kv put secret/shop pw=§", "git config --global proxy.password §", "try admin / §",
    "machine example.com\n  login ada\n  password §\n", "kubectl create secret generic db --from-literal=pw=§",
    "aws ssm put-parameter --name db-password --value §", "tried § as password",
    "ParameterKey=DBPassword,ParameterValue=§", "SET PASSWORD FOR 'a'@'%' = '§';", "it's § (the db password)",
    "the password I use for the staging database at work is §", "log in with §",
    "EMAIL_HOST_PASSWORD §", "phonePassword §",
]  # fmt: skip
KEYS = [
    "the token I made for you yesterday: §", "use this key §", "API key for the sandbox is §", "X-Auth-Key: §",
    "ENV NPM_TOKEN §", "npm config set //r.example.com/:_authToken §", "client.setApiKey('§')", "<apiKey>§</apiKey>",
    '{"name": "API_TOKEN", "value": "§"}', "Your new token:\n\n    §\n", "encryption_key §", "APP_KEY=base64:§",
    "cookies={'sessionid': '§'}", "§ is my api key", "| Service | API key |\n|---|---|\n| maps | § |",
    "Access key ID,Secret access key\nada,§", "JWT_SECRET_CURRENT_VALUE=§", "license key - §", "doctl auth init -t §",
    "PresharedKey = §=", "the key for the maps service: §", '{"Cookie": "sid=§"}', "client-key-data: §==",
]  # fmt: skip
PLAIN = [
    "hash the password with argon2id, not sha256", "the password must be 12-64 characters", "password reset in v2.1.0",
    "fix the login bug from PROJ-1234", "the token expires after 3600s", "all tests pass in 12.5s on python3.12",
    "the password check is in src/auth2/login.py:120", "fixed the password field in 9fceb02d",
    "the key is that utf8mb4 is needed", "PASSWORD_FILE=/run/secrets/db2", "mkdir -p build2024", "cargo test -p core2",
    "password: ${DB_PASSWORD}\nimage: postgres16", "login(user1, password2)", "store the secret in 1Password",
    "docker run -u 1000:1000 -p 8080:80 app", "token_count: 12345678", "secret scanning found nothing on 2026-03-04",
    "cache key: 3f786850e387550fdab836ed7e6dc881de23001b", "the login page uses OAuth2 and Auth0", "PASS TestLogin2FA",
    "npm i @acme/token@1.2.3", "uses: actions/checkout@v4", "the password is wrong!", "user,password\nada,required",
    "DB_PASSWORD=\nS3_BUCKET_2=\n", "login fails on Safari17",
    "the password is incorrect!", "the password is hashed!", "the password is base64-encoded", "the password is 12-64",
    "the password is **required**", "the password for staging is in vault2", 'log("the password is " + given + "!")',
    "the password is end-to-end-encrypted", "sign in with password managers", "the secret is sha256-hashed",
    "password:\nport:5432\n",
    "token refresh broke in 9fceb02d0ae598e95dc970b74767f19372d61af8",
]  # fmt: skip


def made_up(seed):
    draw = random.Random(seed)
    word = draw.choice(["Harbour", "Violet", "Granite"])
    passwords = [f"{word}{draw.randrange(10, 99)}", f"{word.lower()}{draw.randrange(1000, 9999)}", f"{word}#7x!"]
    keys = ["".join(draw.choices(string.ascii_letters + string.digits, k=length)) for length in (32, 900)]
    return passwords, keys


@pytest.mark.parametrize(("forms", "kind"), [(PASSWORDS, 0), (KEYS, 1)])
def test_the_value_goes_and_nothing_else(forms, kind):
    wrong = []
    for seed, form in enumerate(forms):
        for secret in made_up(seed)[kind]:
            redacted = redact(f"Für später:\n{form}".replace("§", secret))
            if secret[-6:] in redacted or secret[:6] in redacted or not redacted.startswith("Für später:\n"):
                wrong.append(redacted[12:130])
            assert redact(redacted) == redacted
    assert not wrong, "\n".join(wrong)


STATED = [
    "the password is §", "The password for staging is §.", "the passphrase of the old deploy key was: §",
    "I changed the password to `§`", "log in with password § please", "ENV DB_PASSWORD §",
    "machine a.example login ada password §", "Password:\n§\n", '- name: DB_PASSWORD\n  value: "§"',
]  # fmt: skip


@pytest.mark.parametrize(
    "secret", ["swordfish!", "hunter2", "#hashtag", "123456", "ABC-1234", "ab/cd+ef12==", "correct-horse-battery"]
)
def test_a_stated_password_goes_however_weak(secret):
    hidden = [form.replace("§", "[REDACTED:password]") for form in STATED]
    assert [redact(form.replace("§", secret)) for form in STATED] == hidden


@pytest.mark.parametrize(
    ("form", "secret"),
    [
        ('the password is "§"', "correct horse"),
        ("ENV DB_PASSWORD §", "swordfish"),
        ("the token for CI is §", "prod-deploy-2024-abcdef"),
        ("Password:\n§", "blue-Otter-42"),
        ("- name: DB_PASSWORD\n  value: §", "x9Kq-77ab-Zp01"),
        ("pw §", "qzXkPwRtvLmn"),
        ("smtp.login('ada', '§')", "9f8a7c6b5d4e3f2a1b0c9d8e7f6a5b4c"),
        ("§ is the password", "9f8a7c6b5d4e3f2a1b0c9d8e7f6a5b4c"),
    ],
)
def test_values_of_other_makes(form, secret):
    assert redact(form.replace("§", secret)).startswith(f"{form.partition('§')[0]}[REDACTED:")


def test_forms_are_found_inside_json():
    forms = [form for form in PASSWORDS if not form.startswith(("user,", " id |"))]  # A table needs real lines.
    assert [
        form for form in forms if "Violet42" in redact(json.dumps(form.replace("§", "Violet42"), ensure_ascii=False))
    ] == []


def test_talk_about_secrets_stays():
    assert [redact(text) for text in PLAIN if redact(text) != text] == []


def test_generated_passwords_go_whole():
    draw = random.Random(1)
    made = [
        "".join(draw.choices(string.ascii_letters + string.digits + "!@#$%^&*()-_=+[]{}:?/", k=20)) for _ in range(200)
    ]
    whole = [
        redact(f"log in with password {password} now") == "log in with password [REDACTED:password] now"
        for password in made
    ]
    assert sum(whole) >= 180

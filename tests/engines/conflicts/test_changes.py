"""What a change adds is found by name, and what it only mentions, keeps or removes is not."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from slipmark.engines.conflicts.changes import added_uses
from slipmark.engines.conflicts.names import NameIndex

NAMES = NameIndex(
    [
        *("Postgres", "Kafka", "Redis", "MongoDB", "DynamoDB", "moment.js", "requests", "Jest"),
        *("npm", "Yarn", "Alpine", "Black", "Terraform", "Lombok", "logrus", "Sidekiq", "Jenkins"),
        *("styled-components", "Emotion", "self-hosted runners", "Newtonsoft.Json", "Flurble"),
        *("the Oracle database", "regions other than eu-west-1", "AutoMapper", "anyhow"),
        *("TypeScript", "Consul", "AWS Secrets Manager"),
    ]
)


def found(path, after, before=None):
    return [(each.name, each.use.line) for each in added_uses(NAMES, path, before, after)]


@pytest.mark.parametrize(
    ("name", "path", "text", "line"),
    [
        ("Postgres", "requirements.txt", "flask\npsycopg2-binary==2.9  # driver\n", 2),
        ("Postgres", "requirements/dev.txt", "asyncpg>=0.29\n", 1),
        ("Postgres", "pyproject.toml", '[project]\ndependencies = [\n  "psycopg[pool]>=3",\n]', 3),
        ("Postgres", "pyproject.toml", '[tool.poetry.dependencies]\nasyncpg = "^1"\n', 2),
        ("Postgres", "pyproject.toml", '[dependency-groups]\ndev = ["pytest", "asyncpg"]\n', 2),
        ("Postgres", "setup.py", 'setup(\n  install_requires=["psycopg2>=2"],\n)', 2),
        ("Postgres", "setup.cfg", "[options]\ninstall_requires =\n    psycopg2>=2\n", 3),
        ("Postgres", "package.json", '{"name": "a", "dependencies": {"pg": "^8"}}', 1),
        ("Postgres", "db/main.tf", 'resource "aws_db_instance" "a" {\n  engine = "postgres"\n}', 2),
        ("Postgres", "compose.yaml", "services:\n  db:\n    image: postgres:16\n", 3),
        ("Postgres", ".env.example", "DATABASE_URL=postgresql://db/app\n", 1),
        ("Postgres", "a.py", 'ENGINE = create_engine("postgresql+psycopg://db/a")\n', 1),
        ("Postgres", "schema.prisma", 'datasource db {\n  provider = "postgresql"\n}', 2),
        ("Postgres", "app.properties", "spring.datasource.url=jdbc:postgresql://db/a\n", 1),
        ("TypeScript", "package.json", '{"devDependencies": {"typescript": "5"}}', 1),
        ("Consul", "main.tf", 'resource "consul_keys" "a" {}', 1),
        ("AWS Secrets Manager", "main.tf", 'resource "aws_secretsmanager_secret" "a" {}', 1),
        ("Kafka", "a.py", "import os\nfrom confluent_kafka import Producer\n", 2),
        ("Kafka", "a.py", "import os, kafka.errors as errors\n", 1),
        ("Kafka", "a.ts", "import {\n  Kafka,\n} from 'kafkajs';\n", 3),
        ("Kafka", "A.java", "import org.apache.kafka.clients.producer.Producer;\n", 1),
        ("Kafka", "a.go", 'import (\n\t"fmt"\n\tk "github.com/segmentio/kafka-go"\n)\n', 3),
        ("Kafka", "go.mod", "require (\n\tgithub.com/IBM/sarama v1.43.0\n)\n", 2),
        ("Kafka", "build.gradle", "implementation 'org.springframework.kafka:spring-kafka'", 1),
        ("Kafka", "a.tf", 'resource "aws_msk_cluster" "events" {\n}\n', 1),
        ("Kafka", "k8s/topic.yaml", "apiVersion: kafka.strimzi.io/v1beta2\n", 1),
        ("Kafka", "application.yml", "spring:\n  kafka:\n    bootstrap-servers: a:9092\n", 2),
        ("Redis", "Chart.yaml", "dependencies:\n- name: redis\n  version: 19.0.0\n", 2),
        ("Redis", "a.js", "const Redis = require('ioredis')\n", 1),
        ("Redis", "up.sh", "docker run -d -p 6379:6379 redis:7\n", 1),
        ("MongoDB", "a.ts", "const db = await import('mongoose')\n", 1),
        ("DynamoDB", "a.py", 'table = boto3.resource("dynamodb")\n', 1),
        ("DynamoDB", "a.ts", 'import { Table } from "aws-cdk-lib/aws-dynamodb";\n', 1),
        ("DynamoDB", "a.py", "from aws_cdk import (\n    Stack,\n    aws_dynamodb as db,\n)", 1),
        ("DynamoDB", "stack.yml", "Resources:\n  A:\n    Type: AWS::DynamoDB::Table\n", 3),
        ("DynamoDB", "package.json", '{\n"dependencies": {\n"@aws-sdk/client-dynamodb": "3"}}', 3),
        ("moment.js", "a.tsx", "import moment from 'moment-timezone'\n", 1),
        ("requests", "a.py", "def get():\n    import requests\n", 2),
        ("requests", "Dockerfile", "FROM python:3\nRUN pip install -U \\\n  requests==2\n", 2),
        ("Jest", "package.json", '{\n  "scripts": {\n    "test": "CI=1 jest --ci"\n  }\n}', 3),
        ("Jest", "a.test.ts", "import { it } from '@jest/globals'\n", 1),
        ("Jest", "web/jest.config.js", "module.exports = {}\n", 1),
        ("npm", ".github/workflows/ci.yml", "steps:\n  - run: |\n      cd a\n      npm ci\n", 4),
        ("npm", ".gitlab-ci.yml", "test:\n  script:\n    - npm test\n", 3),
        ("Yarn", "Makefile", "build:\n\t@cd web && yarn build\n", 2),
        ("Yarn", "web/yarn.lock", "", 1),
        ("Alpine", "Dockerfile.prod", "FROM --platform=a node:22-alpine3.20 AS build\n", 1),
        ("Black", "pyproject.toml", "[tool.black]\nline-length = 99\n", 1),
        ("Black", ".pre-commit-config.yaml", "repos:\n  - repo: https://github.com/psf/black", 2),
        ("Black", "lint.sh", "uv run black .\n", 1),
        ("Terraform", "infra/new.tf", "", 1),
        ("Lombok", "pom.xml", "<dependency>\n<artifactId>lombok</artifactId>\n</dependency>", 2),
        ("logrus", "a.go", 'import log "github.com/sirupsen/logrus"\n', 1),
        ("Sidekiq", "Gemfile", "gem 'sidekiq', '~> 7'\n", 1),
        ("Jenkins", "Jenkinsfile", "pipeline {}\n", 1),
        ("styled-components", "a.jsx", 'import styled from "styled-components/native"\n', 1),
        ("Emotion", "a.jsx", 'import { css } from "@emotion/react"\n', 1),
        ("self-hosted runners", "ci.yml", "jobs:\n  a:\n    runs-on: [self-hosted, linux]\n", 3),
        ("Newtonsoft.Json", "A.cs", "using Newtonsoft.Json.Linq;\n", 1),
        ("AutoMapper", "A.csproj", '<PackageReference Include="AutoMapper" Version="13" />', 1),
        ("anyhow", "Cargo.toml", '[dependencies]\nanyhow = { version = "1" }\n', 2),
        ("anyhow", "a.rs", "use anyhow::Result;\n", 1),
        ("Flurble", "package.json", '{"dependencies": {"@flurble/node-sdk": "1"}}', 1),
        ("Flurble", "a.go", 'import "github.com/flurble/flurble-go/v3"\n', 1),
        ("regions other than eu-west-1", "a.tf", 'provider "aws" {\n  region = "us-east-1"\n}', 2),
    ],
)
@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
def test_an_added_use_is_found_on_its_line(name, path, text, line, saved):
    assert (name, line) in found(path, saved(text))


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("README.md", "We left Kafka.\n```python\nimport requests\n```\n"),
        ("a.py", '# import requests\n"""\nimport kafka\n"""\nrequests = [1]\nsay("import kafka")'),
        ("a.py", "from . import requests\nfrom billing.requests import Refund\n"),
        ("a.py", "import requests_mock, kafkaesque, redistribute\nfrom billing import kafka_shim"),
        ("a.ts", "// import x from 'moment'\n/*\nrequire('pg')\n*/\nconst moment = now()\n"),
        ("a.ts", "import a from './moment'\nimport b from '@/lib/redis'\nimport 'momento'\n"),
        ("a.ts", "say(\"don't import x from 'moment'\")\nsay(`\nimport 'pg'\n`)\n"),
        ("a.ts", "import '@testing-library/jest-dom'\nimport Alpine from 'alpinejs'\n"),
        ("a.ts", "import { detect } from 'emotion-detector'\nimport a from '@acme/requests'\n"),
        ("a.go", 'import "github.com/acme/shop/internal/requests"\n'),
        ("package.json", '{"description": "kafka", "keywords": ["redis"], "name": "jest"}'),
        ("package.json", '{"devDependencies": {"npm-run-all": "4"}, "scripts": {"a": "pnpm i"}}'),
        (".eslintrc.json", '{"rules": {"no-restricted-imports": ["error", "moment"]}}'),
        ("pyproject.toml", '[tool.ruff.lint.flake8-tidy-imports.banned-api]\nrequests.msg = "a"'),
        ("requirements.txt", "# requests is banned\nhttpx\n"),
        ("k8s/pod.yaml", "resources:\n  requests:\n    cpu: 1\n"),
        ("values.yaml", "redis:\n  enabled: false\n"),
        ("theme.json", '{"colors": {"text": "black"}}'),
        ("ci.yml", "steps:\n  - name: Kafka\n    run: echo 'no npm here'  # npm ci\n"),
        ("ci.yml", "steps:\n  - run: pnpm install\n    env:\n      NPM_TOKEN: a\n"),
        ("dependabot.yml", "updates:\n  - package-ecosystem: npm\n"),
        ("Dockerfile", "# FROM alpine\nFROM debian:12-slim\nCOPY .npmrc .\n"),
        ("pom.xml", "<exclusions>\n<artifactId>lombok</artifactId>\n</exclusions>"),
        ("go.mod", "require github.com/sirupsen/logrus v1.9.0 // indirect\n"),
        ("pnpm-lock.yaml", "dependencies:\n  moment: 2\n"),
        ("node_modules/a/index.js", "require('moment')"),
        ("tests/fixtures/order.json", '{"engine": "postgres"}'),
        ("vars.tfvars", 'region = "eu-west-1"\nzones = ["eu-west-1a"]\n'),
    ],
)
def test_mentions_and_look_alikes_do_not_count(path, text):
    assert found(path, text) == []


@pytest.mark.parametrize(
    ("path", "before", "after"),
    [
        ("requirements.txt", "requests==2.1\n", "httpx\nrequests==2.2\n"),
        ("requirements.txt", "requests\nhttpx\n", "httpx\n"),
        ("Dockerfile", "FROM node:20-alpine\n", "FROM node:22-alpine\n"),
        ("a.py", "import requests\n", "import os\nimport requests\nfrom requests import Session\n"),
        ("a.tf", "a = 1\n", "a = 2\n"),
    ],
)
def test_existing_uses_and_removals_do_not_count(path, before, after):
    assert found(path, after, before) == []


def test_a_second_resource_counts_on_its_own_line():
    old = 'resource "aws_dynamodb_table" "old" {\n}\n'
    assert found("a.tf", old.replace("old", "new") + old, old) == [("DynamoDB", 1)]


PIECES = ["import ", "redis", "\n", " ", '"', "'", "{", "}", "[", ":", "- ", "#", "\\", "/*", "="]
FILES = ["a.py", "a.ts", "a.go", "a.json", "a.yml", "a.tf", "a.sh", "Dockerfile", "pom.xml"]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.sampled_from(FILES), st.lists(st.sampled_from(PIECES), max_size=40).map("".join))
def test_any_text_is_read_and_an_unchanged_file_adds_nothing(path, text):
    assert all(1 <= line <= text.count("\n") + 1 for _, line in found(path, text))
    assert found(path, text, text) == []

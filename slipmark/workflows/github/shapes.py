"""The parts of GitHub's answers that are read."""

from typing import Annotated

from pydantic import AwareDatetime, BaseModel, StringConstraints

Sha = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{40}$")]


class Identified(BaseModel):
    id: int


class User(BaseModel):
    login: str


class Repository(BaseModel):
    full_name: str
    default_branch: str
    private: bool = True
    archived: bool = False
    permissions: dict[str, bool] = {}


class Installation(Identified):
    app_id: int
    permissions: dict[str, str] = {}


class InstallationToken(BaseModel):
    token: Annotated[str, StringConstraints(pattern=r"^[!-~]+$")]
    expires_at: AwareDatetime


class InstalledOn(BaseModel):
    repositories: list[Repository]

    def __len__(self) -> int:
        return len(self.repositories)


class Branch(BaseModel):
    ref: str
    sha: Sha


class PullRequest(BaseModel):
    """`base.sha` is not kept up with the branch, and a listing leaves `merged_by` out."""

    number: int
    state: str
    title: str
    user: User | None
    head: Branch
    base: Branch
    updated_at: AwareDatetime
    merged_at: AwareDatetime | None = None
    merged_by: User | None = None
    merge_commit_sha: str | None = None


class Commit(BaseModel):
    sha: Sha
    message: str = ""


class Reference(BaseModel):
    object: Commit


class NamedReference(Reference):
    ref: str


class Activity(Identified):
    activity_type: str
    after: Sha
    timestamp: AwareDatetime
    actor: User | None = None


class Output(BaseModel):
    title: str | None
    summary: str | None


class CheckRun(Identified):
    conclusion: str | None
    details_url: str | None = None
    output: Output


class CheckRuns(BaseModel):
    check_runs: list[CheckRun]


class Status(BaseModel):
    context: str
    state: str
    description: str | None
    target_url: str | None

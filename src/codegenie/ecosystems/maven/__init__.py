"""Java: Maven projects, and the lockfiles of Gradle."""

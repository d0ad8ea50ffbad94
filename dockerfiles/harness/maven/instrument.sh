# shellcheck shell=bash
# Read before a check. A failed test then stops no later module; the rules count it all the same.
MAVEN_OPTS+=" -Dmaven.test.failure.ignore=true -Dsurefire.skipAfterFailureCount=0"
mkdir -p ~/.m2
[ -f ~/.m2/settings.xml ] || echo '<settings></settings>' >~/.m2/settings.xml
sed -i -E 's,^<settings>(<offline>true</offline>)?,<settings><offline>true</offline>,' ~/.m2/settings.xml
each_report -delete

# What is not listed is denied, and the client is not shown it.
agents:
  assistant: { allow: [list_directory, read_text_file, read_media_file, write_file] }

rules:
  - id: overwrite
    on: write_file
    when: before.content != null
    review: { by: owner, reason: It replaces a file. }

# Belay also holds a write whose path only a tool's text has named. With the same role here, one review covers both reasons.
escalations: { by: owner }

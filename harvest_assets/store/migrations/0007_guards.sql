-- Commands that the user chose to have stopped. No foreign key: the lesson's id may live on as an alias.
CREATE TABLE guards (learning_id TEXT PRIMARY KEY, wrong_command TEXT NOT NULL, right_command TEXT NOT NULL);

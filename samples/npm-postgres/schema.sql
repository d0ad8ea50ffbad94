CREATE TABLE loans (title text PRIMARY KEY, due date NOT NULL);

import pg from "pg";

export const pool = new pg.Pool({ connectionString: process.env.DATABASE_URL });

/** @type {(title: string, due: string) => Promise<unknown>} */
export const lend = (title, due) => pool.query("INSERT INTO loans VALUES ($1, $2)", [title, due]);

/** @param {string} today */
export async function overdue(today) {
  const { rows } = await pool.query("SELECT title FROM loans WHERE due < $1", [today]);
  return rows.map(({ title }) => title);
}

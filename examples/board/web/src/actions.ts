// The `typescript` command wrote this, and will write over any change.

import type { ActionDefinition } from "enact-client";

/** A file that was attached. */
export type Attached = {
  /** Its name. */
  name: string;
  /** Its size in bytes. */
  size: number;
};

/** A file of a task, without its content. */
export type AttachedFile = {
  /** The id with which to download it. */
  id: number;
  /** Its name. */
  name: string;
  /** Its size in bytes. */
  size: number;
};

/** How many tasks have each status. */
export type Counts = {
  /** The tasks that are still to do. */
  todo: number;
  /** The tasks that are being done. */
  doing: number;
  /** The tasks that are done. */
  done: number;
};

/** A task with its notes and its files. */
export type Details = {
  /** The task itself. */
  task: Task;
  /** Anything more to say about it. */
  notes: string | null;
  /** Its files, oldest first. */
  attachments: Array<AttachedFile>;
};

/** A group of tasks. */
export type ListedProject = {
  /** What other calls name the project by. */
  id: number;
  /** Its name. */
  name: string;
  /** Whether it is archived. An archived project keeps its tasks, and takes no new ones. */
  archived: boolean;
  /** How many of its tasks are not done. */
  open_tasks: number;
};

/** What a move did. */
export type Moved = {
  /** How many tasks got the new status. This is 0 if the two statuses are the same. */
  moved: number;
};

/** A person's profile. */
export type Profile = {
  /** The name that others see. */
  name: string;
};

/** All of a team's projects. */
export type Projects = {
  /** By name, with the archived projects last. */
  projects: Array<ListedProject>;
};

/** What an import has begun. */
export type Queued = {
  /** How many tasks will be added. */
  queued: number;
};

/** How far along a task is. */
export type Status = "todo" | "doing" | "done";

/** A task on the board. */
export type Task = {
  /** What other calls name the task by. */
  id: number;
  /** What is to be done. */
  title: string;
  /** How far along it is. */
  status: Status;
  /** The estimate of its size. */
  points: number | null;
  /** The day on which it is due. */
  due_on: string | null;
  /** The project that it is part of. */
  project_id: number | null;
};

/** One change to a task. */
export type TaskChange = {
  /** The journal entry of the call, which `undo-change` takes. */
  entry: number;
  /** The action that made the change. */
  action: string;
  /** Whether a model made the call. */
  model_driven: boolean;
  /** The name of the user who made the call, or on whose behalf it was made. */
  user: string | null;
  /** Whether the call has been undone. */
  undone: boolean;
  /** When the change was made. */
  at: string;
  /** The task's row before the change, or null if the change added the task. */
  before: TaskRow | null;
  /** The task's row after the change, or null if the change deleted the task. */
  after: TaskRow | null;
};

/** The changes to a task, newest first. */
export type TaskChanges = {
  /** The changes. */
  changes: Array<TaskChange>;
};

/** A row of the table `tasks`. */
export type TaskRow = {
  id: number;
  team_id: number;
  project_id: number | null;
  title: string;
  notes: string | null;
  status: Status;
  points: number | null;
  due_on: string | null;
  created_at: string;
  moved_at: string | null;
  arrived_at: string | null;
};

/** Some of a team's tasks. */
export type Tasks = {
  /** Newest first. */
  tasks: Array<Task>;
  /** The `cursor` that gives the next page. The last page has none. */
  next_cursor: string | null;
};

/** What an undo has done. */
export type Undone = {
  /** The ids of the journal entries that were undone. */
  entries: Array<number>;
  /** The number of rows that were restored or removed. */
  rows: number;
  /** The number of jobs that were cancelled. */
  jobs: number;
};

export type ArchiveProjectInput = {
  /** The project's id. */
  project: number;
};

export type ArchiveProjectOutput = Record<string, never>;

/** Archive a project, after one of the team's owners has approved that. */
export const archiveProject: ActionDefinition<ArchiveProjectInput, ArchiveProjectOutput, { team: string | number }> = {
  name: "archive-project",
  method: "POST",
  path: "/teams/{team}/actions/archive-project",
  effect: "destructive",
  touches: ["projects"],
};

export type AttachFileInput = {
  /** The task's id. */
  task: number;
  /** The file. */
  file: Blob;
};

export type AttachFileOutput = Attached;

/** Attach a file to a task. */
export const attachFile: ActionDefinition<AttachFileInput, AttachFileOutput, { team: string | number }> = {
  name: "attach-file",
  method: "POST",
  path: "/teams/{team}/actions/attach-file",
  effect: "write",
  touches: ["tasks"],
};

export type CountTasksInput = {
  /** Only the tasks that `list-tasks` finds with this search. */
  search?: string;
};

export type CountTasksOutput = Counts;

/** Count the team's tasks in each status. */
export const countTasks: ActionDefinition<CountTasksInput, CountTasksOutput, { team: string | number }> = {
  name: "count-tasks",
  method: "POST",
  path: "/teams/{team}/actions/count-tasks",
  effect: "read",
  touches: [],
};

export type CreateTaskInput = {
  /** What is to be done. */
  title: string;
  /** Anything more to say about it. */
  notes?: string;
  /** How far along it is. */
  status?: Status;
  /** An estimate of its size. */
  points?: number;
  /** The id of the project that it is part of. */
  project?: number;
  /** The day on which it is due. */
  due_on?: string;
};

export type CreateTaskOutput = Task;

/** Add a task to the team's board. */
export const createTask: ActionDefinition<CreateTaskInput, CreateTaskOutput, { team: string | number }> = {
  name: "create-task",
  method: "POST",
  path: "/teams/{team}/actions/create-task",
  effect: "write",
  touches: ["tasks"],
};

export type DeleteTaskInput = {
  /** The task's id. */
  task: number;
};

export type DeleteTaskOutput = Record<string, never>;

/** Delete a task and its files. */
export const deleteTask: ActionDefinition<DeleteTaskInput, DeleteTaskOutput, { team: string | number }> = {
  name: "delete-task",
  method: "POST",
  path: "/teams/{team}/actions/delete-task",
  effect: "destructive",
  touches: ["tasks"],
};

export type EmailReportInput = {
  /** The address to send it to. */
  to: string;
  /** What to say above the count. */
  message: string;
};

export type EmailReportOutput = Record<string, never>;

/** Email a message, with a count of the team's tasks, to one address. */
export const emailReport: ActionDefinition<EmailReportInput, EmailReportOutput, { team: string | number }> = {
  name: "email-report",
  method: "POST",
  path: "/teams/{team}/actions/email-report",
  effect: "external",
  touches: ["*"],
};

export type ImportTasksInput = {
  /** What is to be done, one title for each task. */
  titles: Array<string>;
};

export type ImportTasksOutput = Queued;

/** Add many tasks to the team's board, in the background. */
export const importTasks: ActionDefinition<ImportTasksInput, ImportTasksOutput, { team: string | number }> = {
  name: "import-tasks",
  method: "POST",
  path: "/teams/{team}/actions/import-tasks",
  effect: "write",
  touches: ["tasks"],
};

export type ListProjectsInput = Record<string, never>;

export type ListProjectsOutput = Projects;

/** List the team's projects. */
export const listProjects: ActionDefinition<ListProjectsInput, ListProjectsOutput, { team: string | number }> = {
  name: "list-projects",
  method: "POST",
  path: "/teams/{team}/actions/list-projects",
  effect: "read",
  touches: [],
};

export type ListTasksInput = {
  /** Only tasks with this status. */
  status?: Status;
  /** Only tasks whose title holds this text. `#18` also finds the task with that id. */
  search?: string;
  /** How many tasks at most. */
  limit?: number;
  /** The `next_cursor` of the previous page. Leave it out for the first page. */
  cursor?: string;
  /** Whether a task counts as new from its last change of status, instead of from its creation. */
  moved_first?: boolean;
};

export type ListTasksOutput = Tasks;

/** List the team's tasks, newest first. */
export const listTasks: ActionDefinition<ListTasksInput, ListTasksOutput, { team: string | number }> = {
  name: "list-tasks",
  method: "POST",
  path: "/teams/{team}/actions/list-tasks",
  effect: "read",
  touches: [],
};

export type MoveTasksInput = {
  /** The status that the tasks have now. */
  from: Status;
  /** The status to give them. */
  to: Status;
};

export type MoveTasksOutput = Moved;

/** Move every task of the team that has one status to another status. */
export const moveTasks: ActionDefinition<MoveTasksInput, MoveTasksOutput, { team: string | number }> = {
  name: "move-tasks",
  method: "POST",
  path: "/teams/{team}/actions/move-tasks",
  effect: "write",
  touches: ["tasks"],
};

export type ShowTaskInput = {
  /** The task's id. */
  task: number;
};

export type ShowTaskOutput = Task;

/** Show one task. */
export const showTask: ActionDefinition<ShowTaskInput, ShowTaskOutput, { team: string | number }> = {
  name: "show-task",
  method: "POST",
  path: "/teams/{team}/actions/show-task",
  effect: "read",
  touches: [],
};

export type TaskDetailsInput = {
  /** The task's id. */
  task: number;
};

export type TaskDetailsOutput = Details;

/** Show one task with its notes and its files. */
export const taskDetails: ActionDefinition<TaskDetailsInput, TaskDetailsOutput, { team: string | number }> = {
  name: "task-details",
  method: "POST",
  path: "/teams/{team}/actions/task-details",
  effect: "read",
  touches: [],
};

export type TaskHistoryInput = {
  /** The task's id. */
  task: number;
};

export type TaskHistoryOutput = TaskChanges;

/** Show the latest changes to a task, even one that has been deleted. */
export const taskHistory: ActionDefinition<TaskHistoryInput, TaskHistoryOutput, { team: string | number }> = {
  name: "task-history",
  method: "POST",
  path: "/teams/{team}/actions/task-history",
  effect: "read",
  touches: [],
};

export type TaskStatsInput = {
  /**
   * What to work out.
   * tasks (integer): Tasks
   * done (integer): Done
   * points (integer): Points
   * avg_points (number): Average points
   * done_share (percent): Done share
   * median_points (number): Median points
   * p90_points (number): 90th percentile of points
   * tasks_so_far (integer): Tasks so far
   * task_share (percent): Share of tasks
   */
  measures: Array<"tasks" | "done" | "points" | "avg_points" | "done_share" | "median_points" | "p90_points" | "tasks_so_far" | "task_share">;
  /**
   * What to group by. For time, use grain.
   * status (text): Status [todo, doing, done]
   * project (text): Project
   * size (text): The task's points, in bands of a number [small (below 3), medium (min 3 below 8), large (min 8)]
   */
  by?: Array<"status" | "project" | "size">;
  /**
   * Which time since, until and grain apply to.
   * created (date): Created
   * due (date): Due
   */
  time?: "created" | "due";
  /** One row for each such unit of `time`. Weeks start on Monday. */
  grain?: "hour" | "day" | "week" | "month" | "quarter" | "year";
  /** The first day: a date like 2026-01-31, or a count of days, weeks, months, quarters or years like -30d, -8w, -6m, -2q, -1y. The current one counts, so -1d is today and -1m is the first of this month. For all time, say all. */
  since?: string;
  /** The last day, included: a date, or today. */
  until?: string;
  /** Counts only rows that have one of the values, or with exclude, none of them. Text must match exactly. Null matches rows that have no value. In place of values, contains matches part of a text in any case. To find how a value is spelt, use contains and group by its dimension. For a number, give bounds in place of values. */
  filters?: Array<{
    dimension: "status" | "project" | "size";
    values?: Array<string | null>;
    contains?: string;
    min?: number;
    max?: number;
    above?: number;
    below?: number;
    exclude?: boolean;
  }>;
  /** Keeps only the rows of the answer whose measure is within the bounds. min and max include the bound, and above and below do not. 25% is 0.25. */
  having?: Array<{
    measure: "tasks" | "done" | "points" | "avg_points" | "done_share" | "median_points" | "p90_points" | "task_share";
    min?: number;
    max?: number;
    above?: number;
    below?: number;
  }>;
  /** Adds NAME_previous and NAME_change, against the period before, for each measure but a ratio. */
  compare?: boolean;
  /** A column of the answer. By default the time, or without a grain, the first measure. */
  sort?: string;
  /** By default a measure descends, and a dimension ascends. */
  ascending?: boolean;
  /** The most rows. With a grain, every row comes back. */
  limit?: number;
  /** Adds totals over all groups, including those that limit or having leaves out. */
  totals?: boolean;
  /** Keeps the top limit groups, even with a grain, and combines the rest as other. */
  other?: boolean;
  /** The `next_cursor` of the previous page. Leave it out for the first page. */
  cursor?: string;
  /** Lists the records behind the figures in place of the figures, with the columns title, status, project, size, created. Leave it out for figures, and send {} for every record that passes the filters. */
  drill_down?: {
    /** Only one row of the figures: its time if there is a grain, and then its value for each of by. */
    row?: Array<string | null>;
    /** Only the records that this measure counts. */
    column?: string;
  };
};

export type TaskStatsOutput = {
  columns: Array<{
    key: string;
    label: string;
    type: string;
    description?: string;
    currency?: string;
    grain?: string;
  }>;
  rows: Array<{
    created?: string | null;
    due?: string | null;
    status?: string | null;
    project?: string | null;
    size?: string | null;
    title?: string | null;
    tasks?: number | null;
    tasks_previous?: number | null;
    tasks_change?: number | null;
    done?: number | null;
    done_previous?: number | null;
    done_change?: number | null;
    points?: number | null;
    points_previous?: number | null;
    points_change?: number | null;
    avg_points?: number | null;
    avg_points_previous?: number | null;
    avg_points_change?: number | null;
    done_share?: number | null;
    median_points?: number | null;
    median_points_previous?: number | null;
    median_points_change?: number | null;
    p90_points?: number | null;
    p90_points_previous?: number | null;
    p90_points_change?: number | null;
    tasks_so_far?: number | null;
    tasks_so_far_previous?: number | null;
    tasks_so_far_change?: number | null;
    task_share?: number | null;
  }>;
  truncated: boolean;
  chart: {
    type: string;
    x: string | null;
    y: Array<string>;
  };
  caption: string | null;
  other?: Array<{
    created?: string | null;
    due?: string | null;
    status?: string | null;
    project?: string | null;
    size?: string | null;
    title?: string | null;
    tasks?: number | null;
    tasks_previous?: number | null;
    tasks_change?: number | null;
    done?: number | null;
    done_previous?: number | null;
    done_change?: number | null;
    points?: number | null;
    points_previous?: number | null;
    points_change?: number | null;
    avg_points?: number | null;
    avg_points_previous?: number | null;
    avg_points_change?: number | null;
    done_share?: number | null;
    median_points?: number | null;
    median_points_previous?: number | null;
    median_points_change?: number | null;
    p90_points?: number | null;
    p90_points_previous?: number | null;
    p90_points_change?: number | null;
    tasks_so_far?: number | null;
    tasks_so_far_previous?: number | null;
    tasks_so_far_change?: number | null;
    task_share?: number | null;
  }>;
  totals?: {
    created?: string | null;
    due?: string | null;
    status?: string | null;
    project?: string | null;
    size?: string | null;
    title?: string | null;
    tasks?: number | null;
    tasks_previous?: number | null;
    tasks_change?: number | null;
    done?: number | null;
    done_previous?: number | null;
    done_change?: number | null;
    points?: number | null;
    points_previous?: number | null;
    points_change?: number | null;
    avg_points?: number | null;
    avg_points_previous?: number | null;
    avg_points_change?: number | null;
    done_share?: number | null;
    median_points?: number | null;
    median_points_previous?: number | null;
    median_points_change?: number | null;
    p90_points?: number | null;
    p90_points_previous?: number | null;
    p90_points_change?: number | null;
    tasks_so_far?: number | null;
    tasks_so_far_previous?: number | null;
    tasks_so_far_change?: number | null;
    task_share?: number | null;
  };
  next_cursor?: string | null;
  unmatched?: Array<{
    dimension: string;
    value: string;
    similar: Array<string>;
    message: string;
  }>;
  drill_down?: {
    query: Record<string, unknown>;
    row: Array<string>;
    columns: Array<string>;
  };
};

/** Count the team's tasks and points, by the day they were created or are due. */
export const taskStats: ActionDefinition<TaskStatsInput, TaskStatsOutput, { team: string | number }> = {
  name: "task-stats",
  method: "POST",
  path: "/teams/{team}/actions/task-stats",
  effect: "read",
  touches: [],
};

export type UndoChangeInput = {
  /** The change's journal entry, as `task-history` gives it. */
  entry: number;
};

export type UndoChangeOutput = Undone;

/** Undo one change that someone in the team has made. */
export const undoChange: ActionDefinition<UndoChangeInput, UndoChangeOutput, { team: string | number }> = {
  name: "undo-change",
  method: "POST",
  path: "/teams/{team}/actions/undo-change",
  effect: "write",
  touches: ["tasks"],
};

export type UndoTurnInput = {
  /** The id of the copilot's message. */
  turn: string;
};

export type UndoTurnOutput = Undone;

/** Undo all that the copilot did in one of its answers to you. */
export const undoTurn: ActionDefinition<UndoTurnInput, UndoTurnOutput, { team: string | number }> = {
  name: "undo-turn",
  method: "POST",
  path: "/teams/{team}/actions/undo-turn",
  effect: "write",
  touches: ["tasks"],
};

export type UpdateProfileInput = {
  /** The name that others see. */
  name: string;
};

export type UpdateProfileOutput = Profile;

/** Change your own name. */
export const updateProfile: ActionDefinition<UpdateProfileInput, UpdateProfileOutput, Record<never, never>> = {
  name: "update-profile",
  method: "POST",
  path: "/actions/update-profile",
  effect: "write",
  touches: ["profile"],
};

export type UpdateTaskInput = {
  /** The task's id. */
  task: number;
  /** A new title. */
  title?: string;
  /** New notes, or null for none. */
  notes?: string | null;
  /** A new status. */
  status?: Status;
  /** A new estimate of its size, or null for none. */
  points?: number | null;
  /** The id of the project to move it to, or null for none. */
  project?: number | null;
  /** A new due day, or null for none. */
  due_on?: string | null;
};

export type UpdateTaskOutput = Task;

/** Change a task. What is left out stays as it is. */
export const updateTask: ActionDefinition<UpdateTaskInput, UpdateTaskOutput, { team: string | number }> = {
  name: "update-task",
  method: "POST",
  path: "/teams/{team}/actions/update-task",
  effect: "write",
  touches: ["tasks"],
};

export type WorkloadInput = Record<string, never>;

export type WorkloadOutput = {
  columns: Array<{
    key: string;
    label: string;
    type: string;
    description?: string;
    currency?: string;
  }>;
  rows: Array<{
    project?: string | null;
    tasks?: number | null;
    points?: number | null;
  }>;
  truncated: boolean;
  chart: {
    type: string;
    x: string | null;
    y: Array<string>;
  };
  caption: string | null;
};

/** Show the open tasks and their points for each project, the busiest first. */
export const workload: ActionDefinition<WorkloadInput, WorkloadOutput, { team: string | number }> = {
  name: "workload",
  method: "POST",
  path: "/teams/{team}/actions/workload",
  effect: "read",
  touches: [],
};

export type PostCreateTaskInput = {
  /** What is to be done. */
  title: string;
  /** Anything more to say about it. */
  notes?: string;
  /** How far along it is. */
  status?: Status;
  /** An estimate of its size. */
  points?: number;
  /** The id of the project that it is part of. */
  project?: number;
  /** The day on which it is due. */
  due_on?: string;
};

export type PostCreateTaskOutput = Task;

/** Add a task to the team's board. */
export const postCreateTask: ActionDefinition<PostCreateTaskInput, PostCreateTaskOutput, { team: string | number }> = {
  name: "create-task",
  method: "POST",
  path: "/teams/{team}/tasks",
  effect: "write",
  touches: ["tasks"],
};

export type DeleteDeleteTaskInput = Record<string, never>;

export type DeleteDeleteTaskOutput = undefined;

/** Delete a task and its files. */
export const deleteDeleteTask: ActionDefinition<DeleteDeleteTaskInput, DeleteDeleteTaskOutput, { team: string | number; task: string | number }> = {
  name: "delete-task",
  method: "DELETE",
  path: "/teams/{team}/tasks/{task}",
  effect: "destructive",
  touches: ["tasks"],
};

export type GetDownloadAttachmentInput = Record<string, never>;

export type GetDownloadAttachmentOutput = File;

/** Download a file that is attached to a task. */
export const getDownloadAttachment: ActionDefinition<GetDownloadAttachmentInput, GetDownloadAttachmentOutput, { team: string | number; attachment: string | number }> = {
  name: "download-attachment",
  method: "GET",
  path: "/teams/{team}/attachments/{attachment}",
  effect: "read",
  touches: [],
  returns: "file",
};

export type GetListTasksInput = {
  /** Only tasks with this status. */
  status?: Status;
  /** Only tasks whose title holds this text. `#18` also finds the task with that id. */
  search?: string;
  /** How many tasks at most. */
  limit?: number;
  /** The `next_cursor` of the previous page. Leave it out for the first page. */
  cursor?: string;
  /** Whether a task counts as new from its last change of status, instead of from its creation. */
  moved_first?: boolean;
};

export type GetListTasksOutput = Tasks;

/** List the team's tasks, newest first. */
export const getListTasks: ActionDefinition<GetListTasksInput, GetListTasksOutput, { team: string | number }> = {
  name: "list-tasks",
  method: "GET",
  path: "/teams/{team}/tasks",
  effect: "read",
  touches: [],
};

export type GetShowTaskInput = Record<string, never>;

export type GetShowTaskOutput = Task;

/** Show one task. */
export const getShowTask: ActionDefinition<GetShowTaskInput, GetShowTaskOutput, { team: string | number; task: string | number }> = {
  name: "show-task",
  method: "GET",
  path: "/teams/{team}/tasks/{task}",
  effect: "read",
  touches: [],
};

export type PatchUpdateTaskInput = {
  /** A new title. */
  title?: string;
  /** New notes, or null for none. */
  notes?: string | null;
  /** A new status. */
  status?: Status;
  /** A new estimate of its size, or null for none. */
  points?: number | null;
  /** The id of the project to move it to, or null for none. */
  project?: number | null;
  /** A new due day, or null for none. */
  due_on?: string | null;
};

export type PatchUpdateTaskOutput = Task;

/** Change a task. What is left out stays as it is. */
export const patchUpdateTask: ActionDefinition<PatchUpdateTaskInput, PatchUpdateTaskOutput, { team: string | number; task: string | number }> = {
  name: "update-task",
  method: "PATCH",
  path: "/teams/{team}/tasks/{task}",
  effect: "write",
  touches: ["tasks"],
};

/** The REST routes, by operation id. */
export const rest = {
  createTask: postCreateTask,
  deleteTask: deleteDeleteTask,
  downloadAttachment: getDownloadAttachment,
  listTasks: getListTasks,
  showTask: getShowTask,
  updateTask: patchUpdateTask,
};
